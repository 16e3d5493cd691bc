// bf16 times packed bf16, two k at a time. The vector struct supplies `add_pair_products(sums, a,
// b)`, whose roundings are its instruction's own. Each segment is a chunk.
#pragma once

#include "cpu/kernels/panel_table.hpp"

namespace tilemul::cpu {

inline constexpr Index bf16_step_bytes = 2 * step_depth * panel_width;

/// A `PanelKernel`.
template <class Simd, int Height, int Panels>
[[gnu::flatten]] void multiply_pairs(const PanelJob& job) {
  using Vector = typename Simd::Vector;
  using Tile = PanelTile<Simd, Height, Panels, bf16_step_bytes>;
  for (Index number = 0; number < job.tiles; ++number) {
    Tile tile(job, number);
    PanelRows<Simd, Height> a(job.a);
    for (const Segment& segment : job.segments) {
      Vector sums[Height][Tile::vectors];
      for_each_sum<Height, Tile::vectors>([&](int r, int v) { sums[r][v] = Vector{}; });
      const auto take_in = [&](Index pair, const auto& pair_of_row) {
        Vector b[Tile::vectors];
        for_each_sum<1, Tile::vectors>(
            [&](int, int v) { b[v] = Simd::load(tile.words(v, pair * panel_width * word_bytes)); });
        TILEMUL_UNROLL
        for (int r = 0; r < Height; ++r) {
          const Vector left = pair_of_row(r);
          for_each_sum<1, Tile::vectors>(
              [&](int, int v) { sums[r][v] = Simd::add_pair_products(sums[r][v], left, b[v]); });
        }
      };
      Index depth = segment.depth;
      for (; depth >= step_depth; depth -= step_depth) {
        TILEMUL_UNROLL
        for (int pair = 0; pair < step_depth / 2; ++pair)
          take_in(pair, [&](int r) { return a.get(r, pair); });
        a.at = opaque(a.at + a_step_bytes(AForm::bf16));
        // The hardware keeps up with the few streams of a row or two.
        tile.template advance<1, (Height > 2 ? 2 : 0), true>();
      }
      // Only the last segment ends within a step. A may be read in place, so nothing past it is.
      for (; depth >= 2; depth -= 2) {
        take_in(0, [&](int r) { return a.get(r, 0); });
        a.at = opaque(a.at + word_bytes);
        tile.skip(panel_width * word_bytes);
      }
      if (depth == 1) {
        take_in(0, [&](int r) {
          return Vector(typename Simd::Bits{} + std::uint32_t{read<std::uint16_t>(a.of(r))});
        });
      }
      tile.add_to_output([&](int r, int v) { return sums[r][v]; },
                         [](Vector earlier, Vector chain) { return earlier + chain; });
    }
  }
}

template <class Simd, PanelShapes Shapes>
inline constexpr std::array pair_families{with_kernels<Simd, Shapes.staged_rows, Shapes>(
    {.isa = Simd::name,
     .type = Type::bf16,
     .a_form = AForm::bf16,
     .b_step_bytes = bf16_step_bytes,
     .multiply_cost = 0.5},
    []<int Rows, int Panels>() { return &multiply_pairs<Simd, Rows, Panels>; })};

}  // namespace tilemul::cpu
