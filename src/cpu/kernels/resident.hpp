// Micro-kernels for so few k that all of a strip of B stays in registers. Each row of A then costs
// only its FMAs and its stores, and the output is written in order.
#pragma once

#include "cpu/kernels/readers/reader.hpp"

namespace tilemul::cpu {

template <class Simd, int Depth, int Vectors>
class ResidentKernel {
 public:
  /// A `MicroKernel`, for a patch of strips of any height. It ignores the block's inputs.
  [[gnu::flatten]] static void run(const Patch& __restrict patch, const Walk& __restrict walk,
                                   const std::byte* a, const std::byte* b, std::byte* out,
                                   const BlockInputs* /*inputs*/) {
    // At a constant distance, an FMA that broadcasts for itself is one micro-op on any core.
    if (Vectors == 1 && usually(walk.a_depth_stride == element) && usually(walk.out_ahead == 0) &&
        usually(patch.column_tiles == 1)) {
      const ResidentKernel strip(b + patch.b_offset, walk.b_depth_stride, patch.width);
      strip.multiply_dense(walk, a, patch.height, out + patch.b_offset,
                           stored_of(walk, patch.width));
    } else {
      Vectors == 1 ? run_apart(patch, walk, a, b, out) : run_strips(patch, walk, a, b, out);
    }
  }

 private:
  using Vector = typename Simd::Vector;
  static constexpr int last = Vectors - 1;
  static constexpr Index element = sizeof(typename Simd::Scalar);
  static constexpr Index row_bytes = sizeof(Vector[Vectors]);
  /// The k that are read from one pointer.
  static constexpr int spanned = 4;
  static constexpr int together = 4;

  ResidentKernel(const std::byte* b, Index stride, Index live) {
    TILEMUL_EACH (k, Depth) {
      TILEMUL_EACH (v, last) b_[k][v] = Simd::load(b + (v * sizeof(Vector)));
      b_[k][last] = Simd::load_first(b + (last * sizeof(Vector)), live);
      b = opaque(b + stride);
    }
  }

  /// A masked store would stall the load that soon follows it.
  static Index stored_of(const Walk& walk, Index live) {
    return walk.out_padded ? Simd::lanes : live;
  }

  static void run_strips(const Patch& patch, const Walk& walk, const std::byte* a,
                         const std::byte* b, std::byte* out) {
    b += patch.b_offset;
    out += patch.b_offset;
    const Index live = patch.width - (last * Simd::lanes);
    const Index stored = stored_of(walk, live);
    for (Index left = patch.column_tiles;; b += row_bytes, out += row_bytes) {
      const ResidentKernel strip(b, walk.b_depth_stride, live);
      strip.multiply(walk, a, patch.height, out, stored);
      if (--left == 0) [[likely]]
        return;
    }
  }

  /// Saving its registers would cost the smallest products a tenth of their time.
  [[gnu::noinline, gnu::flatten]] static void run_apart(const Patch& __restrict patch,
                                                        const Walk& __restrict walk,
                                                        const std::byte* a, const std::byte* b,
                                                        std::byte* out) {
    run_strips(patch, walk, a, b, out);
  }

  void multiply_dense(const Walk& walk, const std::byte* a, Index rows, std::byte* out,
                      Index stored) const {
    const Index row_stride = walk.a_row_stride;
    const Index out_stride = walk.out_stride;
    // Chains this long leave a core no room to start on the next rows by itself.
    for (; Depth > 12 && rows >= 2 * together; rows -= 2 * together)
      multiply_dense_rows<2 * together>(a, row_stride, out, out_stride, stored);
    for (; rows >= together; rows -= together)
      multiply_dense_rows<together>(a, row_stride, out, out_stride, stored);
    for (; rows > 0; --rows) multiply_dense_rows<1>(a, row_stride, out, out_stride, stored);
  }

  void multiply(const Walk& walk, const std::byte* a, Index rows, std::byte* out,
                Index stored) const {
    const Index depth_stride = walk.a_depth_stride;
    const Index row_stride = walk.a_row_stride;
    const Index out_stride = walk.out_stride;
    const Index ahead = walk.out_ahead;
    do {
      if (Vectors == 1) prefetch<Into::l1>(out, ahead);
      multiply_row(a, depth_stride, out, stored);
      a = opaque(a + row_stride);
      out = opaque(out + out_stride);
    } while (--rows > 0);
  }

  /// Several rows overlap their chains, and every fourth spares the loads by shuffling.
  template <int Height>
  void multiply_dense_rows(const std::byte*& a, Index row_stride, std::byte*& out, Index out_stride,
                           Index stored) const {
    const std::byte* rows[Height];
    TILEMUL_EACH (r, Height) rows[r] = std::exchange(a, opaque(a + row_stride));
    Vector sums[Height] = {};
    TILEMUL_EACH (k, Depth) {
      TILEMUL_EACH (r, Height) {
        if constexpr (ShufflesRuns<Simd>) {
          if (r % together == together - 1 && k < Depth / 4 * 4) {
            const Vector factor = Simd::one_of_four(rows[r] + (k / 4 * 4 * element), k % 4);
            sums[r] = Simd::fma(factor, b_[k][0], sums[r]);
            continue;
          }
        }
        sums[r] = Simd::fma_from(rows[r] + (k * element), b_[k][0], sums[r]);
      }
      // Otherwise g++ runs one chain far ahead of the others.
      if constexpr (requires { Simd::keep_in_order(sums[0]); })
        TILEMUL_EACH (r, Height) Simd::keep_in_order(sums[r]);
    }
    const auto next_row = [&] { return std::exchange(out, opaque(out + out_stride)); };
    // Beyond L2 a masked store is the slower, even if it masks nothing.
    if (Height > 1 && stored == Simd::lanes) {
      TILEMUL_EACH (r, Height) Simd::store(next_row(), sums[r]);
    } else {
      TILEMUL_EACH (r, Height) Simd::store_first(next_row(), sums[r], stored);
    }
  }

  void multiply_row(const std::byte* a, Index stride, std::byte* out, Index stored) const {
    Vector sums[Vectors] = {};
    TILEMUL_EACH (k, Depth) {
      if (k > 0 && k % spanned == 0) a = opaque(a + (spanned * stride));
      const std::byte* const factor_at = a + (k % spanned * stride);
      if constexpr (Vectors == 1) {
        sums[0] = Simd::fma_from(factor_at, b_[k][0], sums[0]);
      } else {
        const Vector factor = Simd::broadcast(factor_at);
        TILEMUL_EACH (v, Vectors) sums[v] = Simd::fma(factor, b_[k][v], sums[v]);
      }
    }
    TILEMUL_EACH (v, last) Simd::store(out + (v * sizeof(Vector)), sums[v]);
    Simd::store_first(out + (last * sizeof(Vector)), sums[last], stored);
  }

  Vector b_[Depth][Vectors];
};

/// Those of 1, 2... vectors for this depth, as far as B, a row of sums and a broadcast fit.
template <class Simd, int Depth>
inline constexpr auto resident_widths = []<int... Last>(std::integer_sequence<int, Last...>) {
  return std::array<MicroKernel, sizeof...(Last)>{&ResidentKernel<Simd, Depth, Last + 1>::run...};
}(std::make_integer_sequence<int, std::min((Simd::registers - 1) / (Depth + 1), 6)>());

/// For the depths from 1 on. With more k, the rows' chains would no longer overlap.
template <class Simd>
inline constexpr auto resident_kernels = []<int... Last>(std::integer_sequence<int, Last...>) {
  return std::array{std::span<const MicroKernel>(resident_widths<Simd, Last + 1>)...};
}(std::make_integer_sequence<int, 16>());

}  // namespace tilemul::cpu
