// A micro-kernel for separate dot products that are short, or few. Setting a register tile up takes
// as long as those, so this one takes a whole block, and ignores the block's inputs.
#pragma once

#include "cpu/kernels/readers/dots.hpp"

namespace tilemul::cpu {

template <class Simd, class Runs, int MostRows>
class ShortDots {
 public:
  static consteval void add_to(Kernel& kernel) {
    kernel.shallow = &run;
    kernel.short_rows = MostRows;
    // The error bound needs short chains. The first of four takes up to three steps more.
    kernel.short_depth = std::min(most_short_depth, chunk_depth * run_depth);
  }

  /// A `MicroKernel`, for a patch of one tile of any size.
  [[gnu::flatten]] static void run(const Patch& __restrict patch, const Walk& __restrict walk,
                                   const std::byte* a, const std::byte* b, std::byte* out,
                                   const BlockInputs* /*inputs*/) {
    Index left = patch.height;
    for (; left > MostRows; left -= MostRows) {
      strip<MostRows>(walk, a, b, out, patch.width);
      a += MostRows * walk.a_row_stride;
      out += MostRows * walk.out_stride;
    }
    last_strip<1>(left, walk, a, b, out, patch.width);
  }

 private:
  using Sum = typename Runs::Sum;
  static constexpr Index run_depth = sizeof(Sum) / Runs::a_bytes;
  static constexpr Index element = sizeof(Sum{}[0]);

  template <int Height>
  static void last_strip(Index rows, const Walk& walk, const std::byte* a, const std::byte* b,
                         std::byte* out, Index columns) {
    if constexpr (Height < MostRows) {
      if (rows > Height) return last_strip<Height + 1>(rows, walk, a, b, out, columns);
    }
    strip<Height>(walk, a, b, out, columns);
  }

  template <int Height>
  [[gnu::noinline, gnu::flatten]] static void strip(const Walk& __restrict walk, const std::byte* a,
                                                    const std::byte* b, std::byte* out,
                                                    Index columns) {
    Sum term{};
    if constexpr (Runs::moves_b) term = moving_term(a, walk.depth);
    const auto take = [&]<int Width>() {
      const Sum totals = dots<Height, Width>(walk, a, b) - term;
      TILEMUL_EACH (r, Height) {
        std::memcpy(out + (r * walk.out_stride),
                    reinterpret_cast<const std::byte*>(&totals) + (r * Width * element),
                    Width * element);
      }
      b += Width * walk.b_column_stride;
      out += Width * element;
    };
    if constexpr (Height == 1) {
      for (; columns >= Simd::lanes; columns -= Simd::lanes)
        take.template operator()<Simd::lanes>();
    }
    for (; columns >= 4; columns -= 4) take.template operator()<4>();
    if (columns >= 2) take.template operator()<2>();
    if (columns % 2 == 1) take.template operator()<1>();
  }

  /// In every lane, what moving B adds to each sum of one row.
  static Sum moving_term(const std::byte* a, Index depth) {
    static_assert(MostRows == 1);
    Sum sum{};
    for (Index k = 0; k < depth; k += run_depth) {
      sum = Runs::add(sum, Runs::template a<true>(a + k, std::min(depth - k, run_depth)), Sum{});
    }
    return Sum{} + totals_of<1>(&sum)[0];
  }

  /// Lane i has the total of `sums[i]`.
  template <int Count>
  static Sum totals_of(const Sum* sums) {
    Sum totals = folded<Count>(sums);
    TILEMUL_UNROLL
    for (int count = Count; count < Simd::lanes; count *= 2)
      totals = unzip<0>(totals, totals) + unzip<1>(totals, totals);
    return totals;
  }

  /// The sums of a few rows and columns, row after row.
  template <int Height, int Width>
  static Sum dots(const Walk& walk, const std::byte* a, const std::byte* b) {
    constexpr int count = std::bit_ceil(unsigned{Height * Width});
    // Too few sums to hide the instruction's latency each get several chains.
    constexpr int chains = Height * Width <= 2 ? 4 : 1 + int{Height * Width <= 4};
    const Index row_stride = walk.a_row_stride;
    const Index column_stride = walk.b_column_stride;
    Sum sums[chains][count] = {};
    const auto take = [&]<bool Tail>(int chain, Index depth) __attribute__((always_inline)) {
      const std::byte* four = b;
      outer_product<Height, Width>(
          [&](int r) { return Runs::template a<Tail>(a + (r * row_stride), depth); },
          [&](int c) {
            if (c > 0 && c % 4 == 0) four = opaque(four + (4 * column_stride));
            return shared_by<Simd, Height>(
                Runs::template b<Tail>(four + (c % 4 * column_stride), depth));
          },
          [&](int r, int c, auto row, auto column) {
            Sum& sum = sums[chain][(r * Width) + c];
            sum = Runs::add(sum, row, column);
          });
      a = opaque(a + (run_depth * Runs::a_bytes));
      b = opaque(b + (run_depth * Runs::b_bytes));
    };
    Index depth = walk.depth;
    if constexpr (chains > 1) {
      for (; depth >= chains * run_depth; depth -= chains * run_depth)
        TILEMUL_EACH (chain, chains) take.template operator()<false>(chain, 0);
    }
    for (; depth >= run_depth; depth -= run_depth) take.template operator()<false>(0, 0);
    if (depth > 0) take.template operator()<true>(chains - 1, depth);
    for_each_sum<chains - 1, Height * Width>([&](int c, int i) { sums[0][i] += sums[c + 1][i]; });
    return totals_of<count>(sums[0]);
  }
};

}  // namespace tilemul::cpu
