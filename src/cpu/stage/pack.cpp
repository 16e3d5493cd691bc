// Writing a matrix of a wide type into panels. Elements are moved as bits, so one routine serves
// each size.
#include "cpu/stage/pack.hpp"

#include <algorithm>
#include <cstring>

namespace tilemul::cpu {
namespace {

template <Index Bytes>
void pack_elements(const std::byte* source, MatrixLayout layout, Index depth, Index columns,
                   std::byte* panel) {
  for (Index k = 0; k < depth; ++k, panel += panel_width * Bytes) {
    const std::byte* const row = source + layout.offset(k, 0);
    if (layout.rows_contiguous() && columns == panel_width) {
      std::memcpy(panel, row, panel_width * Bytes);
      continue;
    }
    for (Index column = 0; column < columns; ++column) {
      std::memcpy(panel + (column * Bytes), source + layout.offset(k, column), Bytes);
    }
  }
}

}  // namespace

void pack_panels(const std::byte* data, const MatrixLayout& layout, Index depth, Range columns,
                 std::byte* panels, Index panel_stride) {
  if (traits(layout.type).interleave > 1) {
    pack_words(data, layout, {0, depth}, columns, panels, panel_stride);
    return;
  }
  const auto pack =
      std::array{&pack_elements<2>, &pack_elements<4>,
                 &pack_elements<8>}[static_cast<std::size_t>(size_of(layout.type) / 4)];
  for (Index column = columns.begin; column < columns.end; column += panel_width) {
    pack(data + layout.offset(0, column), layout, depth,
         std::min(panel_width, columns.end - column), panels);
    panels += panel_stride;
  }
}

}  // namespace tilemul::cpu
