// A micro-kernel for a crossed step over at most one chunk, whose exact sums go straight to the
// output. Seeing to what other blocks may have takes the general one a fifth of such a tile's time.
#pragma once

#include "cpu/kernels/register_tile.hpp"

namespace tilemul::cpu {

inline bool has_short_sums(const Walk& walk, const BlockInputs& inputs) {
  return walk.depth <= chunk_depth && inputs.finish == nullptr && inputs.addend.data == nullptr &&
         inputs.segments->zero_points.data == nullptr;
}

/// A `MicroKernel`, for regular segments and `has_short_sums`. `Words` is a `WordReader`.
template <class Simd, int Height, int Vectors, class Words>
[[gnu::flatten, gnu::noinline]] void multiply_short_sums(const Patch& __restrict patch,
                                                         const Walk& __restrict walk,
                                                         const std::byte* a, const std::byte* b,
                                                         std::byte* out,
                                                         const BlockInputs* __restrict inputs) {
  using Tile = RegisterTile<typename Simd::Base, Height, Vectors, true, true>;
  using Bits = typename Simd::Bits;
  using Vector = typename Simd::Vector;
  const Segments& segments = *inputs->segments;
  const bool halves = segments.ends_halfway;
  const Index depth = segments.list.front().depth - (halves ? step_depth / 2 : 0);
  Prefetcher* const prefetcher = inputs->prefetcher;
  const Index turns = prefetcher == nullptr ? 0 : ceil_div(walk.depth, prefetcher->period);
  a += patch.row * walk.a_row_stride;
  out += (patch.row * walk.out_stride) + (patch.column * word_bytes);
  for (Index rows_left = patch.row_tiles; rows_left > 0; --rows_left) {
    if (turns != 0) prefetcher->take_turn(turns * patch.column_tiles);
    const std::byte* const starts = a + segments.row_terms + offsetof(RowTerms, start);
    const std::byte* terms = segments.column_terms.data + (patch.column * word_bytes);
    const std::byte* columns = b + patch.b_offset;
    std::byte* target = out;
    for (Index left = patch.column_tiles; left > 0; --left) {
      Tile tile(patch.width);
      if (walk.fetches_sums) tile.template prefetch_rows<true>({target, walk.out_stride});
      Words words({patch, walk, a, columns, nullptr, 0});
      typename Words::Sums sums;
      outer_product<Height, Vectors>(
          [&](int r) { return Bits(Simd::broadcast(starts + words.rows().row_offsets[r])); },
          [&](int v) { return Bits(Simd::load(terms + (v * sizeof(Vector)))); },
          [&](int r, int v, Bits row, Bits column) { sums[r][v] = row + column; });
      words.multiply(sums, depth);
      if (halves) words.take_half_step(sums);
      for_each_sum<Height, Vectors>([&](int r, int v) { tile.sums[r][v] = Vector(sums[r][v]); });
      tile.store({target, walk.out_stride});
      terms += Tile::row_bytes;
      columns += patch.b_tile_step;
      target += Tile::row_bytes;
    }
    a += Height * walk.a_row_stride;
    out += Height * walk.out_stride;
  }
}

}  // namespace tilemul::cpu
