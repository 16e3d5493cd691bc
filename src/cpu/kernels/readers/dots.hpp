// Readers that fill the lanes from K rather than from N, for operands that are both contiguous
// along K. Each builds a tile's one vector of sums from separate dot products.
#pragma once

#include "cpu/kernels/codecs/zip.hpp"
#include "cpu/kernels/readers/reader.hpp"
#include "cpu/kernels/steps/runs.hpp"

namespace tilemul::cpu {

/// Adds neighbouring lanes until the first `Count` vectors fit one, each with its share of it.
template <int Count, class Sum>
[[gnu::always_inline]] inline Sum folded(const Sum* sums) {
  if constexpr (Count == 1) {
    return sums[0];
  } else {
    const Sum low = folded<Count / 2>(sums);
    const Sum high = folded<Count / 2>(sums + (Count / 2));
    return unzip<0>(low, high) + unzip<1>(low, high);
  }
}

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
    Index first = 0;
    do {
      Sum partial[Height][group + int{Runs::moves_b}];
      for_each_sum<Height, group + int{Runs::moves_b}>(
          [&](int r, int c) { partial[r][c] = Sum{}; });
      take_fewest(partial, first, depth);
      add_group<0>(sums, partial, first, Sum{}, std::make_integer_sequence<int, Simd::lanes>());
      first = opaque(first + group);
    } while (first < live_);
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
  /// Narrower types are bound by decoding, and `ShortDots` takes these where a set has it.
  static constexpr bool takes_lone_columns =
      group == 8 && Runs::b_bytes >= word_bytes && !MasksBytes<Simd>;
  static constexpr int fewest =
      group < 8 ? group : 2 + (2 * int{MasksBytes<Simd>}) - int{takes_lone_columns};

  /// Adds up the lanes of a group's sums from `Row` on, for as many rows at once as fill a vector.
  /// Those `totals` then go to their columns' lanes.
  template <int Row, int Columns, int... Lane>
  [[gnu::always_inline]] static void add_group(Sums& sums, const Sum (&partial)[Height][Columns],
                                               Index first, Sum totals,
                                               std::integer_sequence<int, Lane...> lanes) {
    constexpr int rows = Simd::lanes / group;
    if constexpr (Row % rows == 0) {
      Sum by_row[rows];
      TILEMUL_EACH (r, rows) by_row[r] = folded<group>(partial[std::min(Row + r, Height - 1)]);
      totals = folded<rows>(by_row);
    }
    const Sum placed =
        __builtin_shufflevector(totals, totals, (Row % rows * group) + (Lane % group)...);
    using Places = decltype(totals < placed);
    Vector& sum = sums[Row][0];
    sum = Places{(Lane / group * group)...} == static_cast<int>(first)
              ? sum_of<is_exact>(sum, Vector(placed))
              : sum;
    if constexpr (Row + 1 < Height) add_group<Row + 1>(sums, partial, first, totals, lanes);
  }

  /// A column that is repeated costs its loads all the same, so a lone row has smaller groups too.
  /// A set that has `ShortDots` seldom needs them, and has only one.
  template <int Count = fewest, int Columns>
  [[gnu::always_inline]] void take_fewest(Sum (&partial)[Height][Columns], Index first,
                                          Index depth) const {
    if constexpr (Count < group) {
      constexpr bool doubles = Runs::b_bytes < word_bytes || MasksBytes<Simd>;
      constexpr int next = doubles ? 2 * Count : Count + (Count < 4 ? 1 : 2);
      if (live_ - first > Count) {
        take_fewest<next>(partial, first, depth);
        return;
      }
    }
    take_group<Count>(partial, first, depth);
  }

  /// Columns past the last repeat it. If B is moved, one more column of zeros takes that out.
  template <int Count, int Columns>
  [[gnu::always_inline]] void take_group(Sum (&partial)[Height][Columns], Index first,
                                         Index depth) const {
    const std::byte* columns[Count];
    const std::byte* column = b_ + (first * column_stride_);
    if (first + Count <= live_) [[likely]] {
      TILEMUL_EACH (c, Count) columns[c] = std::exchange(column, opaque(column + column_stride_));
    } else {
      TILEMUL_EACH (c, Count)
        columns[c] = column + (std::min<Index>(c, live_ - 1 - first) * column_stride_);
    }
    const auto take = [&]<bool Tail>(Index k, int chain = 0) __attribute__((always_inline)) {
      const auto row = [&](int r) {
        return Runs::template a<Tail>(a_ + (r * a_row_stride_) + (k * Runs::a_bytes), depth - k, k);
      };
      outer_product<Height, Count + int{Runs::moves_b}>(
          row,
          [&](int c) {
            return c < Count ? shared_by<Simd, Height>(Runs::template b<Tail>(
                                   columns[c % Count] + (k * Runs::b_bytes), depth - k, k))
                             : decltype(row(0)){};
          },
          [&](int r, int c, auto a, auto b) {
            Sum& sum = partial[r][c < Count ? (chain * Count) + c : group];
            sum = Runs::add(sum, a, b);
          });
    };
    Index k = 0;
    // So few sums would wait for their FMAs, so they take idle columns for more chains.
    if constexpr (takes_lone_columns && Count <= 2) {
      for (; k + (4 / Count * run) <= depth; k = opaque(k + (4 / Count * run)))
        TILEMUL_EACH (chain, 4 / Count) take.template operator()<false>(k + (chain * run), chain);
      TILEMUL_EACH (c, 4 - Count) {
        partial[0][c % Count] += partial[0][Count + c];
        partial[0][Count + c] = Sum{};
      }
    }
    for (; k + run <= depth; k = opaque(k + run)) {
      if (PrefetchesB<Simd> && near_ahead_ != 0) {
        const Index ahead = opaque((k * Runs::b_bytes) + near_ahead_);
        TILEMUL_EACH (c, Count) prefetch<Into::l1>(columns[c], ahead);
        TILEMUL_EACH (r, Height)
          prefetch<Into::l1>(a_ + (r * a_row_stride_), (k + (4 * run)) * Runs::a_bytes);
      }
      take.template operator()<false>(k);
    }
    if (k < depth) take.template operator()<true>(k);
    if constexpr (Runs::moves_b)
      for_each_sum<Height, Count>([&](int r, int c) { partial[r][c] -= partial[r][group]; });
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
    Index column = 0;
    for (; column + 3 <= live_; column += 3) add_dots<3>(dots, column, depth);
    if (live_ - column == 2) add_dots<2>(dots, column, depth);
    if (live_ - column == 1) add_dots<1>(dots, column, depth);
    sums[0][0] += Simd::load(reinterpret_cast<const std::byte*>(dots));
  }

 private:
  static_assert(Height == 1 && Vectors == 1);
  using Scalar = typename Simd::Scalar;
  static constexpr Encoding native = native_encoding<Simd>;
  static constexpr Index bytes = encoded_bytes(From);
  static constexpr Index element = sizeof(Scalar);

  /// Columns that are taken together share A's transposition, and hide each other's latency.
  template <int Columns>
  [[gnu::noinline, gnu::flatten]] void add_dots(Scalar* dots, Index first, Index depth) const {
    for (Index k = 0; k < depth; k += Simd::lanes * chunk_depth) {
      const std::byte* const a = a_ + (k * element);
      const std::byte* const b = b_ + (first * column_stride_) + (k * bytes);
      const Index left = std::min(depth - k, Simd::lanes * chunk_depth);
      const Index whole = left / chunk_depth;
      // A short last chunk has a lane too, for as long as it can be transposed.
      const Index shared = round_down(left % chunk_depth, transpose_depth);
      Vector chains[Columns] = {};
      Vector last[Columns] = {};
      for (const Range part : {Range{0, shared}, Range{shared, chunk_depth}}) {
        const Index count = whole + Index{part.end < chunk_depth};
        if (count > 0 && !part.empty()) take_chunks(chains, a, b, count, part);
        if (part.end < chunk_depth && whole < Simd::lanes)
          TILEMUL_EACH (c, Columns) last[c] = Simd::splat(chains[c][whole]);
      }
      for (Index at = (whole * chunk_depth) + shared; at < left; ++at) {
        TILEMUL_EACH (c, Columns) {
          const Vector value =
              decode_lanes<Simd, From>(b + (c * column_stride_) + (at * bytes), 0, 1);
          last[c] = Simd::fma(Simd::broadcast(a + (at * element)), value, last[c]);
        }
      }
      for (Index lane = 0; lane < whole; ++lane)
        TILEMUL_EACH (c, Columns) dots[first + c] += chains[c][lane];
      TILEMUL_EACH (c, Columns) dots[first + c] += last[c][0];
    }
  }

  template <int Columns>
  void take_chunks(Vector (&chains)[Columns], const std::byte* a, const std::byte* b, Index count,
                   Range part) const {
    Index a_runs[Simd::lanes];
    Index b_runs[Simd::lanes];
    place_runs<Simd>(a_runs, chunk_depth * element, count);
    place_runs<Simd>(b_runs, chunk_depth * bytes, count);
    for (Index k = part.begin; k < part.end; k += transpose_depth) {
      Vector left[transpose_depth];
      decode_transposed<Simd, native>(opaque(a + (k * element)), a_runs, left);
      TILEMUL_EACH (c, Columns) {
        Vector right[transpose_depth];
        decode_transposed<Simd, From>(opaque(b + (c * column_stride_) + (k * bytes)), b_runs,
                                      right);
        TILEMUL_EACH (d, transpose_depth) chains[c] = Simd::fma(left[d], right[d], chains[c]);
      }
    }
  }

  const std::byte* a_;
  const std::byte* b_;
  Index column_stride_;
  Index live_;
};

}  // namespace tilemul::cpu
