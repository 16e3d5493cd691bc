// Writing a matrix of a wide type into panels. Elements are moved as bits, so one routine serves
// each size.
#include "cpu/pack.hpp"

#include <algorithm>
#include <cstring>

namespace tilemul::cpu {
namespace {

template <Index Bytes, Index Interleave>
void pack_elements(const std::byte* source, MatrixLayout layout, Index depth, Index columns,
                   std::byte* panel) {
  constexpr Index group_bytes = Bytes * Interleave;
  for (Index k = 0; k < depth; k += Interleave, panel += panel_width * group_bytes) {
    const std::byte* const row = source + layout.offset(k, 0);
    if (Interleave == 1 && layout.rows_contiguous() && columns == panel_width) {
      std::memcpy(panel, row, panel_width * Bytes);
    } else if (layout.layout == Layout::strided && k + Interleave <= depth) {
      for (Index column = 0; column < columns; ++column) {
        for (Index member = 0; member < Interleave; ++member) {
          std::memcpy(panel + (column * group_bytes) + (member * Bytes),
                      row + (member * layout.row_stride) + (column * layout.column_stride), Bytes);
        }
      }
    } else {
      for (Index member = 0; member < Interleave && k + member < depth; ++member) {
        for (Index column = 0; column < columns; ++column) {
          std::memcpy(panel + (column * group_bytes) + (member * Bytes),
                      source + layout.offset(k + member, column), Bytes);
        }
      }
    }
  }
}

template <std::size_t Row = 0>
void pack_type(const std::byte* source, const MatrixLayout& layout, Index depth, Index columns,
               std::byte* panel) {
  if (static_cast<std::size_t>(layout.type) == Row) {
    pack_elements<type_table[Row].bits / 8, type_table[Row].interleave>(source, layout, depth,
                                                                        columns, panel);
  } else if constexpr (is_wide_float(static_cast<Type>(Row + 1))) {
    pack_type<Row + 1>(source, layout, depth, columns, panel);
  }
}

}  // namespace

void pack_panels(const std::byte* data, const MatrixLayout& layout, Index depth, Range columns,
                 std::byte* panels, Index panel_stride) {
  if (is_narrow(layout.type)) {
    pack_words(data, layout, {0, depth}, columns, panels, panel_stride);
    return;
  }
  for (Index column = columns.begin; column < columns.end; column += panel_width) {
    pack_type(data + layout.offset(0, column), layout, depth,
              std::min(panel_width, columns.end - column), panels);
    panels += panel_stride;
  }
}

}  // namespace tilemul::cpu
