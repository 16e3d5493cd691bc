// Covering a block of the output with register tiles.
#include "cpu/plan/cover.hpp"

#include <algorithm>
#include <bit>

namespace tilemul::cpu {
namespace {

int log2_of(Index power_of_two) {
  return std::countr_zero(static_cast<std::uint64_t>(power_of_two));
}

Index offset_of(const ColumnLayout& b, Index column) {
  if (b.panel_columns == 0) return column * b.column_stride;
  return ((column >> log2_of(b.panel_columns)) * b.panel_stride) +
         ((column & (b.panel_columns - 1)) * b.column_stride);
}

/// The widest tile for the last `left` columns, which are fewer than a main tile's.
Index tail_vectors(const Kernel& kernel, Index lanes, Index left, const ColumnLayout& b) {
  Index vectors = std::min<Index>((left + lanes - 1) >> log2_of(lanes), max_tile_vectors);
  for (; vectors > 1; --vectors) {
    if (kernel.height(vectors) == 0) continue;
    if (b.panel_columns == 0) break;
    // Powers of two keep later tiles aligned, and a vector cannot move back into another panel.
    const bool crosses = kernel.access != Access::words && left < vectors * lanes &&
                         (vectors - 1) * lanes % b.panel_columns == 0;
    const bool is_last = left <= vectors * lanes;
    if ((is_last || std::has_single_bit(static_cast<std::uint64_t>(vectors))) && !crosses) break;
  }
  return vectors;
}

}  // namespace

void Cover::plan(MicroKernel whole, Index rows, Index columns) {
  count_ = 1;
  tiles_ = 1;
  rows_ = rows;
  columns_ = columns;
  patches_[0] = {whole, 0, 0, 1, 1, rows, columns, 0, 0, 0};
}

void Cover::plan(std::span<const MicroKernel> by_width, Index lanes, Index rows, Index columns,
                 const ColumnLayout& b) {
  const Index vectors = (columns + lanes - 1) >> log2_of(lanes);
  const Index strips = ceil_div(vectors, std::ssize(by_width));
  const Index width = ceil_div(vectors, strips) * lanes;
  const Index whole = columns / width;
  count_ = 0;
  tiles_ = strips;
  rows_ = rows;
  columns_ = columns;
  const auto add = [&](Index column, Index count, Index each) {
    const MicroKernel kernel = by_width[static_cast<std::size_t>((each - 1) >> log2_of(lanes))];
    patches_[count_++] = {kernel, 0, column, 1, count, rows, each, offset_of(b, column), 0, 0};
  };
  if (whole > 0) add(0, whole, width);
  if (whole * width < columns) add(whole * width, 1, columns - (whole * width));
}

void Cover::plan(const Kernel& kernel, Index lanes, Index vectors, Index rows, Index columns,
                 const ColumnLayout& b) {
  count_ = 0;
  tiles_ = 0;
  rows_ = rows;
  columns_ = columns;
  const auto add = [&](Index column, Index count, Index tile_vectors, Index width) {
    const Index first = offset_of(b, column);
    const auto add_patch = [&](Index row, Index row_tiles, Index height) {
      const Index last = offset_of(b, column + std::max(width, lanes) - lanes);
      const MicroKernel micro = kernel.micro_kernel(height, tile_vectors);
      const Index step = offset_of(b, width);
      patches_[count_++] = {micro,  row,   column, row_tiles, count,
                            height, width, first,  step,      last - first};
      tiles_ += row_tiles * count;
    };
    const Index most = kernel.height(tile_vectors);
    const Index tiles = rows <= most ? 1 : quick_quotient(rows + most - 1, most);
    const Index height = tiles == 1 ? rows : quick_quotient(rows, tiles);
    const Index taller = rows - (height * tiles);
    if (taller > 0) add_patch(0, taller, height + 1);
    add_patch(taller * (height + 1), tiles - taller, height);
  };

  const Index width = vectors * lanes;
  Index whole = columns < width ? 0 : quick_quotient(columns, width);
  const Index rest = columns - (whole * width);
  // A lone last vector is slow, so it joins the tile before it where a kernel is tall enough.
  if (whole > 0 && rest > 0 && rest <= lanes && b.panel_columns == 0 &&
      vectors < max_tile_vectors &&
      2 * kernel.height(vectors + 1) > std::min(rows, kernel.height(vectors))) {
    --whole;
  }
  if (whole > 0) add(0, whole, vectors, width);
  for (Index column = whole * width; column < columns;) {
    const Index tail = tail_vectors(kernel, lanes, columns - column, b);
    const Index left = columns - column;
    const Index tail_width = std::min(left, tail * lanes);
    // Equal tiles share a patch if they lie at equal steps.
    const bool repeats =
        left >= 2 * tail_width &&
        (b.panel_columns == 0 || left < b.panel_columns || tail_width % b.panel_columns == 0);
    const Index count = repeats ? left / tail_width : 1;
    add(column, count, tail, tail_width);
    column += count * tail_width;
  }
}

}  // namespace tilemul::cpu
