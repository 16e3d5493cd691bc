// Micro-kernels for a few rows of a C that is stored densely by columns. They interleave their sums
// in registers, which spares a small product the pass that would transpose them.
#pragma once

#include "cpu/kernels/passes/packing.hpp"
#include "cpu/kernels/readers/reader.hpp"

namespace tilemul::cpu {

template <class Simd, int Height>
class InterleavingKernel {
 public:
  /// A `MicroKernel`, for a patch of one tile of any width and one chunk. It ignores the block's
  /// inputs, and the output's stride.
  [[gnu::flatten]] static void run(const Patch& __restrict patch, const Walk& __restrict walk,
                                   const std::byte* a, const std::byte* b, std::byte* out,
                                   const BlockInputs* /*inputs*/) {
    const RowsOfA rows(a, walk.a_row_stride, walk.a_depth_stride);
    Index left = patch.width;
    if constexpr (Height == max_tile_rows) {
      for (; left >= wide * Simd::lanes; left -= wide * Simd::lanes)
        take<wide>(walk, rows, b, out, Simd::lanes);
    }
    for (; left > 0; left -= Simd::lanes)
      take<1>(walk, rows, b, out, std::min<Index>(left, Simd::lanes));
  }

 private:
  using Vector = typename Simd::Vector;
  using Bits = typename Simd::Bits;
  using RowsOfA = Broadcasts<Simd, Height, (Height > 4)>;
  /// Only the tallest has so many shuffles to hide that a wider tile is worth its code.
  static constexpr int wide = 3;

  /// A lone vector has only `live` columns.
  template <int Vectors>
  static void take(const Walk& walk, RowsOfA rows, const std::byte*& b, std::byte*& out,
                   Index live) {
    Vector sums[Height][Vectors];
    for_each_sum<Height, Vectors>([&](int r, int v) { sums[r][v] = Vector{}; });
    const std::byte* columns = std::exchange(b, b + sizeof(Vector[Vectors]));
    for (Index k = walk.depth; k > 0; --k, columns += walk.b_depth_stride) {
      outer_product<Height, Vectors>(
          [&](int r) { return rows.get(r, 0); },
          [&](int v) {
            return pinned<Simd>(Vectors == 1 ? Simd::load_first(columns, live)
                                             : Simd::load(columns + (v * sizeof(Vector))));
          },
          [&](int r, int v, Vector row, Vector column) {
            sums[r][v] = Simd::fma(row, column, sums[r][v]);
          });
      rows.at = opaque(rows.at + rows.depth_stride);
    }
    TILEMUL_EACH (v, Vectors) {
      Bits bits[Height];
      TILEMUL_EACH (r, Height) bits[r] = Bits(sums[r][v]);
      store<(Vectors == 1)>(bits, out + (v * sizeof bits), live * Height);
    }
    out += sizeof sums;
  }

  template <bool Masked, int Part = 0>
  static void store(const Bits* rows, std::byte* out, Index count) {
    const auto part = Vector(interleaved<Simd, Height, Part>(rows));
    if (Masked) Simd::store_first(out, part, std::min<Index>(count, Simd::lanes));
    if (!Masked) Simd::store(out, part);
    if constexpr (Part + 1 < Height) {
      if (count > Simd::lanes)
        store<Masked, Part + 1>(rows, out + sizeof(Vector), count - Simd::lanes);
    }
  }
};

/// For the heights from 2 on.
template <class Simd>
inline constexpr auto interleaving_kernels = []<int... More>(std::integer_sequence<int, More...>) {
  return std::array<MicroKernel, sizeof...(More)>{&InterleavingKernel<Simd, More + 2>::run...};
}(std::make_integer_sequence<int, max_tile_rows - 1>());

}  // namespace tilemul::cpu
