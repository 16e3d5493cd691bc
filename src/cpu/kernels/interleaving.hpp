// Micro-kernels for a few rows of a C that is stored densely by columns. They interleave their sums
// in registers, which spares a small product the pass that would transpose them.
#pragma once

#include "cpu/kernels/passes/packing.hpp"
#include "cpu/kernels/readers/reader.hpp"

namespace tilemul::cpu {

/// A `MicroKernel`, for a patch of one tile of any width and one chunk. It ignores the block's
/// inputs, and the output's stride.
template <class Simd, int Height>
[[gnu::flatten]] void multiply_and_interleave(const Patch& __restrict patch,
                                              const Walk& __restrict walk, const std::byte* a,
                                              const std::byte* b, std::byte* out,
                                              const BlockInputs* /*inputs*/) {
  using Vector = typename Simd::Vector;
  Broadcasts<Simd, Height, (Height > 4)> rows(a, walk.a_row_stride, walk.a_depth_stride);
  for (Index left = patch.width; left > 0; left -= Simd::lanes, b += sizeof(Vector)) {
    const Index live = std::min<Index>(left, Simd::lanes);
    Vector sums[Height];
    TILEMUL_EACH (r, Height) sums[r] = Vector{};
    rows.at = a;
    const std::byte* columns = b;
    for (Index k = walk.depth; k > 0; --k, columns += walk.b_depth_stride) {
      const Vector factors = pinned<Simd>(Simd::load_first(columns, live));
      TILEMUL_EACH (r, Height) sums[r] = Simd::fma(rows.get(r, 0), factors, sums[r]);
      rows.at = opaque(rows.at + rows.depth_stride);
    }
    typename Simd::Bits bits[Height];
    TILEMUL_EACH (r, Height) bits[r] = typename Simd::Bits(sums[r]);
    Index unstored = live * Height;
    const auto store = [&](Vector part) {
      Simd::store_first(out, part, std::min<Index>(unstored, Simd::lanes));
      out += sizeof(Vector);
      unstored -= Simd::lanes;
      return unstored > 0;
    };
    [&]<int... Part>(std::integer_sequence<int, Part...>) {
      static_cast<void>((store(Vector(interleaved<Simd, Height, Part>(bits))) && ...));
    }(std::make_integer_sequence<int, Height>());
  }
}

/// For the heights from 2 on.
template <class Simd>
inline constexpr auto interleaving_kernels = []<int... More>(std::integer_sequence<int, More...>) {
  return std::array<MicroKernel, sizeof...(More)>{&multiply_and_interleave<Simd, More + 2>...};
}(std::make_integer_sequence<int, max_tile_rows - 1>());

}  // namespace tilemul::cpu
