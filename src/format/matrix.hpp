// Where the elements of one matrix lie: at two strides, or in the panels that `pack` writes.
#pragma once

#include "base/arithmetic.hpp"
#include "format/traits.hpp"
#include "tilemul/view.hpp"

namespace tilemul {

/// A packed panel holds this many columns for every k: one 512-bit vector of f32, or one AMX tile.
inline constexpr Index panel_width = 16;
/// Panels are padded with zeros to this many k, the deepest step of any matrix instruction.
inline constexpr Index panel_depth_unit = 64;

constexpr Layout transposed(Layout layout) {
  if (layout == Layout::strided) return layout;
  return layout == Layout::column_panels ? Layout::row_panels : Layout::column_panels;
}

/// Strides are in bytes. Along the axis that is cut into panels the stride is from one panel to
/// the next; along the other it is the size of one row of a panel.
struct MatrixLayout {
  Type type;
  Layout layout;
  Index row_stride;
  Index column_stride;

  [[nodiscard]] constexpr MatrixLayout transposed() const {
    return {type, tilemul::transposed(layout), column_stride, row_stride};
  }

  /// Whether neighbours in a row, or in a column, are neighbours in memory.
  [[nodiscard]] constexpr bool rows_contiguous() const {
    return layout == Layout::strided && column_stride == size_of(type);
  }
  [[nodiscard]] constexpr bool columns_contiguous() const {
    return layout == Layout::strided && row_stride == size_of(type);
  }

  [[nodiscard]] constexpr Index offset(Index row, Index column) const {
    if (layout == Layout::strided) return (row * row_stride) + (column * column_stride);
    return layout == Layout::column_panels ? panel_offset(row, row_stride, column, column_stride)
                                           : panel_offset(column, column_stride, row, row_stride);
  }

 private:
  [[nodiscard]] constexpr Index panel_offset(Index k, Index k_stride, Index column,
                                             Index panel_stride) const {
    const Index interleave = traits(type).interleave;
    const Index within_group = k & (interleave - 1);
    return (column / panel_width * panel_stride) + ((k - within_group) * k_stride) +
           ((column % panel_width * interleave + within_group) * size_of(type));
  }
};

}  // namespace tilemul
