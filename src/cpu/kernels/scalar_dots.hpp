// A micro-kernel for a handful of short dot products, in the contract's order. One at a time, they
// are done before a transposing kernel has set up its tile.
#pragma once

#include "cpu/kernels/readers/reader.hpp"

namespace tilemul::cpu {

template <class Simd>
class ScalarDots {
 public:
  /// A `MicroKernel`, for a patch of one tile of any size and one chunk. B lies along K. It ignores
  /// the block's inputs.
  [[gnu::flatten]] static void run(const Patch& __restrict patch, const Walk& __restrict walk,
                                   const std::byte* a, const std::byte* b, std::byte* out,
                                   const BlockInputs* /*inputs*/) {
    for (Index rows = patch.height;; a += walk.a_row_stride, out += walk.out_stride) {
      row(walk, a, b, out, patch.width);
      if (--rows == 0) [[likely]]
        return;
    }
  }

 private:
  using Scalar = typename Simd::Scalar;
  static constexpr Index element = sizeof(Scalar);

  static void row(const Walk& walk, const std::byte* a, const std::byte* b, std::byte* out,
                  Index columns) {
    for (; columns >= 4; columns -= 4) take<4>(walk, a, b, out);
    if ((columns & 2) != 0) take<2>(walk, a, b, out);
    if ((columns & 1) != 0) take<1>(walk, a, b, out);
  }

  template <int Width>
  static void take(const Walk& walk, const std::byte* a, const std::byte*& b, std::byte*& out) {
    const Index stride = walk.b_column_stride;
    const std::byte* at = std::exchange(b, b + (Width * stride));
    Scalar sums[Width] = {};
    Index left = walk.depth;
    do {
      const auto factor = read<Scalar>(a);
      TILEMUL_EACH (c, Width) sums[c] = fused(factor, read<Scalar>(at + (c * stride)), sums[c]);
      a += walk.a_depth_stride;
      at = opaque(at + element);
    } while (--left > 0);
    TILEMUL_EACH (c, Width) std::memcpy(out + (c * element), &sums[c], element);
    out += Width * element;
  }

  static float fused(float x, float y, float sum) { return __builtin_fmaf(x, y, sum); }
  static double fused(double x, double y, double sum) { return __builtin_fma(x, y, sum); }
};

}  // namespace tilemul::cpu
