// Readers that fill the lanes from K rather than from N, for operands that are both contiguous
// along K. Each builds a tile's one vector of sums from separate dot products.
#pragma once

#include "cpu/kernels/codecs/wide.hpp"
#include "cpu/kernels/readers/reader.hpp"

namespace tilemul::cpu {

/// Reads A and B along K into the lanes, and adds the lanes up at the end of each call.
template <class Simd, int Height, int Vectors, Encoding From>
class DotReader {
 public:
  using Vector = typename Simd::Vector;
  using Sums = Vector[Height][Vectors];
  /// Each lane's chain is then as long as the contract's.
  static constexpr ReaderTraits reads{.chain_depth = chunk_depth * Simd::lanes};

  [[gnu::always_inline]] explicit DotReader(const TileStart& at)
      : a_(at.a), b_(at.b), a_row_stride_(at.walk.a_row_stride), live_(at.patch.width) {
    place_runs<Simd>(columns_, at.walk.b_column_stride, live_);
  }

  [[gnu::always_inline]] void multiply(Sums& sums, Index depth) {
    Scalar dots[Height][Simd::lanes] = {};
    for (int first = 0; first < live_; first += group) dot_group(dots, first, depth);
    TILEMUL_EACH (r, Height) {
      sums[r][0] += Simd::load(reinterpret_cast<const std::byte*>(dots[r]));
    }
    a_ += depth * element;
    b_ += depth * bytes;
  }

 private:
  static_assert(Vectors == 1);
  using Scalar = typename Simd::Scalar;
  static constexpr Encoding native = native_encoding<Simd>;
  static constexpr Index bytes = encoded_bytes(From);
  static constexpr Index element = sizeof(Scalar);
  /// Columns at a time: eight running sums hide the FMA's latency.
  static constexpr int group = std::min(Simd::lanes, std::array{8, 4, 4, 2}[Height - 1]);

  template <bool Tail, Encoding Of>
  [[gnu::always_inline]] static Vector load(const std::byte* source, Index count) {
    if constexpr (Tail) return decode_lanes<Simd, Of>(source, encoded_bytes(Of), count);
    return decode_vector<Simd, Of>(source);
  }

  template <bool Tail>
  [[gnu::always_inline]] void take_in(Vector (&partial)[Height][group], int first, Index k,
                                      Index count) const {
    outer_product<Height, group>(
        [&](int r) { return load<Tail, native>(a_ + (r * a_row_stride_) + (k * element), count); },
        [&](int c) { return load<Tail, From>(b_ + columns_[first + c] + (k * bytes), count); },
        [&](int r, int c, Vector a, Vector b) { partial[r][c] = Simd::fma(a, b, partial[r][c]); });
  }

  [[gnu::always_inline]] void dot_group(Scalar (&dots)[Height][Simd::lanes], int first,
                                        Index depth) const {
    Vector partial[Height][group] = {};
    Index k = 0;
    for (; k + Simd::lanes <= depth; k += Simd::lanes) take_in<false>(partial, first, k, 0);
    if (k < depth) take_in<true>(partial, first, k, depth - k);
    for_each_sum<Height, group>(
        [&](int r, int c) { dots[r][first + c] = Simd::sum_of_lanes(partial[r][c]); });
  }

  const std::byte* a_;
  const std::byte* b_;
  Index a_row_stride_;
  Index live_;
  Index columns_[Simd::lanes];
};

/// Gives each lane one chunk, which keeps the contract's order when there are too few columns to
/// fill a vector. Its one call must start a span or a lone chunk.
template <class Simd, int Height, int Vectors, Encoding From>
class ChunkReader {
 public:
  using Vector = typename Simd::Vector;
  using Sums = Vector[Height][Vectors];
  static constexpr ReaderTraits reads{.chain_depth = span_depth};

  [[gnu::always_inline]] explicit ChunkReader(const TileStart& at)
      : a_(at.a), b_(at.b), column_stride_(at.walk.b_column_stride), live_(at.patch.width) {}

  [[gnu::always_inline]] void multiply(Sums& sums, Index depth) const {
    Scalar dots[Simd::lanes] = {};
    for (Index column = 0; column < live_; ++column) {
      dots[column] = dot(a_, b_ + (column * column_stride_), depth);
    }
    sums[0][0] += Simd::load(reinterpret_cast<const std::byte*>(dots));
  }

 private:
  static_assert(Height == 1 && Vectors == 1);
  using Scalar = typename Simd::Scalar;
  static constexpr Encoding native = native_encoding<Simd>;
  static constexpr Index bytes = encoded_bytes(From);
  static constexpr Index element = sizeof(Scalar);

  /// The chains of `count` whole chunks.
  static Vector chains(const std::byte* a, const std::byte* b, Index count) {
    Index a_runs[Simd::lanes];
    Index b_runs[Simd::lanes];
    place_runs<Simd>(a_runs, chunk_depth * element, count);
    place_runs<Simd>(b_runs, chunk_depth * bytes, count);
    Vector sums{};
    for (Index k = 0; k < chunk_depth; k += transpose_depth) {
      Vector left[transpose_depth];
      Vector right[transpose_depth];
      decode_transposed<Simd, native>(opaque(a + (k * element)), a_runs, left);
      decode_transposed<Simd, From>(opaque(b + (k * bytes)), b_runs, right);
      TILEMUL_EACH (d, transpose_depth) sums = Simd::fma(left[d], right[d], sums);
    }
    return sums;
  }

  static Scalar dot(const std::byte* a, const std::byte* b, Index depth) {
    Scalar total = 0;
    Index k = 0;
    while (depth - k >= chunk_depth) {
      const Index count = std::min<Index>((depth - k) / chunk_depth, Simd::lanes);
      const Vector sums = chains(a + (k * element), b + (k * bytes), count);
      for (Index lane = 0; lane < count; ++lane) total += sums[lane];
      k += count * chunk_depth;
    }
    Vector last{};
    for (; k < depth; ++k) {
      last = Simd::fma(Simd::broadcast(a + (k * element)),
                       decode_lanes<Simd, From>(b + (k * bytes), bytes, 1), last);
    }
    return total + last[0];
  }

  const std::byte* a_;
  const std::byte* b_;
  Index column_stride_;
  Index live_;
};

}  // namespace tilemul::cpu
