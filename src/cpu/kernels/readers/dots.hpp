// Readers that fill the lanes from K rather than from N, for operands that are both contiguous
// along K. Each builds a tile's one vector of sums from separate dot products.
#pragma once

#include "cpu/kernels/codecs/zip.hpp"
#include "cpu/kernels/readers/reader.hpp"
#include "cpu/kernels/steps/runs.hpp"

namespace tilemul::cpu {

/// Reads `Runs` of A and B along K into the lanes, and adds the lanes up at the end of each call.
template <class Simd, int Height, int Vectors, class Runs>
class DotReader {
 public:
  using Vector = typename Simd::Vector;
  using Sums = Vector[Height][Vectors];
  static constexpr bool is_exact = !std::is_same_v<typename Runs::Sum, Vector>;
  /// Each lane's chain of floats is then as long as the contract's.
  static constexpr ReaderTraits reads{
      .chain_depth = is_exact ? span_depth : chunk_depth * Simd::lanes,
      .reads_words = Runs::a_bytes < word_bytes,
      .is_exact = is_exact,
      .fetches_sums = false};

  [[gnu::always_inline]] explicit DotReader(const TileStart& at)
      : a_(at.a),
        b_(at.b),
        a_row_stride_(at.walk.a_row_stride),
        column_stride_(at.walk.b_column_stride),
        near_ahead_(at.near_ahead()),
        live_(at.patch.width) {}

  [[gnu::always_inline]] void multiply(Sums& sums, Index depth) {
    Sum by_group[Height][Simd::lanes / group] = {};
    for (Index first = 0; opaque(first) < live_; first += group) {
      Sum partial[Height][group + int{Runs::moves_b}] = {};
      take_group(partial, first, depth);
      TILEMUL_EACH (r, Height) by_group[r][first / group] = folded<group>(partial[r]);
    }
    TILEMUL_EACH (r, Height) {
      sums[r][0] = sum_of<is_exact>(sums[r][0], Vector(folded<Simd::lanes / group>(by_group[r])));
    }
    a_ += depth * Runs::a_bytes;
    b_ += depth * Runs::b_bytes;
  }

 private:
  static_assert(Vectors == 1);
  using Sum = typename Runs::Sum;
  static constexpr Index run = sizeof(Vector) / Runs::a_bytes;
  /// Columns at a time: eight running sums hide the instruction's latency, and more save loads.
  static constexpr int group =
      std::min(Simd::lanes, std::array{8, 4, 4, Simd::registers / 8}[Height - 1]);

  /// Adds neighbouring lanes until the first `Count` vectors fit one, each with its share of it.
  template <int Count>
  [[gnu::always_inline]] static Sum folded(const Sum* sums) {
    if constexpr (Count == 1) {
      return sums[0];
    } else {
      const Sum low = folded<Count / 2>(sums);
      const Sum high = folded<Count / 2>(sums + (Count / 2));
      return unzip<0>(low, high) + unzip<1>(low, high);
    }
  }

  /// Columns past the last repeat it. If B is moved, one more column of zeros takes that out.
  template <int Columns>
  [[gnu::always_inline]] void take_group(Sum (&partial)[Height][Columns], Index first,
                                         Index depth) const {
    const std::byte* columns[group];
    const std::byte* column = b_ + (first * column_stride_);
    if (first + group <= live_) [[likely]] {
      TILEMUL_EACH (c, group) columns[c] = std::exchange(column, opaque(column + column_stride_));
    } else {
      TILEMUL_EACH (c, group)
        columns[c] = column + (std::min<Index>(c, live_ - 1 - first) * column_stride_);
    }
    const auto take = [&]<bool Tail>(Index k) __attribute__((always_inline)) {
      const auto row = [&](int r) {
        return Runs::template a<Tail>(a_ + (r * a_row_stride_) + (k * Runs::a_bytes), depth - k);
      };
      outer_product<Height, Columns>(
          row,
          [&](int c) {
            return c < group
                       ? Runs::template b<Tail>(columns[c % group] + (k * Runs::b_bytes), depth - k)
                       : decltype(row(0)){};
          },
          [&](int r, int c, auto a, auto b) { partial[r][c] = Runs::add(partial[r][c], a, b); });
    };
    Index k = 0;
    for (; k + run <= depth; k = opaque(k + run)) {
      if (PrefetchesB<Simd> && near_ahead_ != 0) {
        const Index ahead = opaque((k * Runs::b_bytes) + near_ahead_);
        TILEMUL_EACH (c, group) prefetch<Into::l1>(columns[c], ahead);
        TILEMUL_EACH (r, Height)
          prefetch<Into::l1>(a_ + (r * a_row_stride_), (k + (4 * run)) * Runs::a_bytes);
      }
      take.template operator()<false>(k);
    }
    if (k < depth) take.template operator()<true>(k);
    if constexpr (Runs::moves_b)
      for_each_sum<Height, group>([&](int r, int c) { partial[r][c] -= partial[r][group]; });
  }

  const std::byte* a_;
  const std::byte* b_;
  Index a_row_stride_;
  Index column_stride_;
  Index near_ahead_;
  Index live_;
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
