// Where the elements of one matrix lie: at two strides, or with one axis cut into blocks.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/arithmetic.hpp"
#include "format/traits.hpp"
#include "tilemul/view.hpp"

namespace tilemul {

/// A packed panel holds this many columns for every k: one 512-bit vector of f32, or one AMX tile.
inline constexpr Index panel_width = 16;
/// Panels are padded with zeros to this many k, the deepest step of any matrix instruction.
inline constexpr Index panel_depth_unit = 64;
/// In a panel of a narrow type, the consecutive k of one column fill a word of this size.
inline constexpr Index word_bytes = 4;

/// NZ is made of blocks of this many rows of this many bytes.
inline constexpr Index fractal_rows = 16;
inline constexpr Index fractal_bytes = 32;

/// What one axis of a layout is cut into.
enum class Cut : std::uint8_t { none, panels, fractals, pairs };

struct LayoutTraits {
  Cut cut;
  bool cuts_columns;
  Layout transposed;
};

/// Indexed by `Layout`.
inline constexpr std::array<LayoutTraits, 7> layout_table{{
    {Cut::none, false, Layout::strided},
    {Cut::panels, true, Layout::row_panels},
    {Cut::panels, false, Layout::column_panels},
    {Cut::fractals, true, Layout::zn},
    {Cut::fractals, false, Layout::nz},
    {Cut::pairs, true, Layout::row_pairs},
    {Cut::pairs, false, Layout::column_pairs},
}};

constexpr const LayoutTraits& traits(Layout layout) {
  return layout_table[static_cast<std::size_t>(layout)];
}

constexpr bool is_packed(Layout layout) { return traits(layout).cut == Cut::panels; }
constexpr bool is_paired(Layout layout) { return traits(layout).cut == Cut::pairs; }
constexpr bool is_fractal(Layout layout) { return traits(layout).cut == Cut::fractals; }
constexpr bool cuts_columns(Layout layout) { return traits(layout).cuts_columns; }
constexpr Layout transposed(Layout layout) { return traits(layout).transposed; }

/// The elements of one block, along the axis that is cut.
constexpr Index block_width(Type type, Layout layout) {
  if (is_fractal(layout)) return 8 * fractal_bytes / traits(type).bits;
  if (is_paired(layout)) return 2;
  return is_packed(layout) ? panel_width : 1;
}

/// An element's byte, and for a 4-bit code how far up that byte it is.
struct Place {
  Index byte;
  int shift;
};

/// Strides are in bytes. Along an axis that is cut, the stride is from one block to the next.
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
    return place(row, column).byte;
  }

  [[nodiscard]] constexpr Place place(Index row, Index column) const {
    if (layout == Layout::strided) return {(row * row_stride) + (column * column_stride), 0};
    return cuts_columns(layout) ? place_in_block(row, row_stride, column, column_stride)
                                : place_in_block(column, column_stride, row, row_stride);
  }

  /// One block of an NZ or ZN matrix, or any other matrix whole.
  [[nodiscard]] constexpr MatrixLayout within_block() const {
    if (layout == Layout::zn) return transposed().within_block().transposed();
    if (layout != Layout::nz) return *this;
    return {type, traits(type).bits == 4 ? Layout::column_pairs : Layout::strided, row_stride,
            size_of(type)};
  }

 private:
  [[nodiscard]] constexpr Place place_in_block(Index k, Index k_stride, Index column,
                                               Index block_stride) const {
    const Index interleave = is_packed(layout) ? traits(type).interleave : 1;
    const Index within_word = k & (interleave - 1);
    // Widths are powers of two, and dividing by one that is not a constant would be slow.
    const Index width = block_width(type, layout);
    const Index block = column >> __builtin_ctzll(static_cast<unsigned long long>(width));
    const Index bits = (((column & (width - 1)) * interleave) + within_word) * traits(type).bits;
    return {(block * block_stride) + ((k - within_word) * k_stride) + (bits / 8),
            static_cast<int>(bits % 8)};
  }
};

/// Whether neighbours in memory are neighbours in a column rather than in a row.
constexpr bool runs_down_columns(const MatrixLayout& matrix) {
  if (matrix.layout != Layout::strided) return !cuts_columns(matrix.layout);
  return matrix.columns_contiguous() && !matrix.rows_contiguous();
}

/// The last two axes of a view. One that it lacks has stride 0.
inline MatrixLayout matrix_of(const ConstView& view) {
  const Dims& strides = view.byte_strides();
  const int rank = view.rank();
  return {view.type(), view.layout(), rank > 1 ? strides[rank - 2] : 0,
          rank > 0 ? strides[rank - 1] : 0};
}

/// The bytes that a view can touch, padding included, relative to its pointer.
Range extent_of(const ConstView& view);

/// Calls `visit(rows, columns)` for the parts of a region that each lie in one NZ or ZN block.
template <class Visit>
constexpr void for_each_fractal_block(const MatrixLayout& matrix, Range rows, Range columns,
                                      const Visit& visit) {
  if (!is_fractal(matrix.layout)) {
    visit(rows, columns);
    return;
  }
  const Index width = block_width(matrix.type, matrix.layout);
  const bool by_columns = matrix.layout == Layout::nz;
  const Range cut = by_columns ? columns : rows;
  for (Index first = cut.begin; first < cut.end;) {
    const Range part = cut.slice(first, width - (first & (width - 1)));
    visit(by_columns ? rows : part, by_columns ? part : columns);
    first = part.end;
  }
}

}  // namespace tilemul
