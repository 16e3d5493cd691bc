// The readers that transpose a B which lies along K, so that its columns fill the lanes.
#pragma once

#include "cpu/kernels/codecs/wide.hpp"
#include "cpu/kernels/readers/reader.hpp"

namespace tilemul::cpu {

/// Reads a few k of one column per lane.
template <class Simd, int Height, int Vectors, Encoding From>
class ColumnReader {
 public:
  using Vector = typename Simd::Vector;
  using Sums = Vector[Height][Vectors];
  static constexpr ReaderTraits reads{
      // AVX2's taller tiles are bound by their FMAs, and its narrower types by decoding.
      .fetches_next_runs =
          Vectors == 1 &&
          (Simd::lanes == 16 || (Simd::lanes == 8 && Height <= 6 && From == Encoding::f32 &&
                                 !EmulatesFma<Simd> && !MasksBytes<Simd>)),
      // With more sums or lanes, transposing takes as long as the chain does.
      .chains =
          Simd::lanes <= 8 && From == native_encoding<Simd> && !EmulatesFma<Simd> && Vectors == 1
              ? Chains{2, 2, 2}
              : Chains{}};
  static constexpr int overlapped_step =
      2 * (From == Encoding::bf16 ? deepest_transpose<Simd> : transpose_depth);

  [[gnu::always_inline]] explicit ColumnReader(const TileStart& at)
      : a_{at.a, at.walk.a_row_stride, at.walk.a_depth_stride},
        b_(at.b),
        column_stride_(at.walk.b_column_stride),
        last_offset_(at.patch.b_last_offset),
        live_(std::min<Index>(at.patch.width, Simd::lanes)),
        can_transpose_(at.walk.depth >= transpose_depth),
        may_overlap_(at.walk.overlaps_runs),
        next_(at.walk, at.b, at.walk.b_column_stride) {
    place_runs<Simd>(columns_, column_stride_, Vectors == 1 ? live_ : Simd::lanes);
  }

  [[gnu::always_inline]] void multiply(Sums& sums, Index depth) {
    for (; depth >= step; depth -= step) {
      if constexpr (reads.fetches_next_runs) next_.template fetch<step * bytes>();
      take_step(sums);
    }
    take_in_rest(sums, depth);
  }

  [[nodiscard]] bool may_overlap() const { return may_overlap_; }

  [[gnu::always_inline]] void take_step(Sums& sums) {
    TILEMUL_EACH (v, Vectors) take_in_step(sums, v);
    skip(step);
  }

  [[gnu::always_inline]] void skip(Index depth) {
    a_.at = opaque(a_.at + (depth * a_.depth_stride));
    b_ = opaque(b_ + (depth * bytes));
  }

 private:
  static_assert(Vectors <= 2);
  static constexpr int step = overlapped_step;
  static constexpr Index bytes = encoded_bytes(From);

  [[nodiscard, gnu::always_inline]] const std::byte* start_of(int vector) const {
    return vector == 0 ? b_ : b_ + last_offset_;
  }

  [[gnu::always_inline]] void take_in(Sums& sums, int vector, int k, Vector b) const {
    TILEMUL_EACH (r, Height) sums[r][vector] = Simd::fma(a_.get(r, k), b, sums[r][vector]);
  }

  [[gnu::always_inline]] void take_in_rest(Sums& sums, Index depth) {
    while (depth > 0) {
      const Index taken = std::min<Index>(depth, can_transpose_ ? transpose_depth : 1);
      TILEMUL_EACH (v, Vectors) take_in_few(sums, v, taken);
      skip(taken);
      depth -= taken;
    }
  }

  /// A block that would overhang moves back over k that have been taken in.
  [[gnu::always_inline]] void take_in_few(Sums& sums, int vector, Index count) const {
    Vector block[transpose_depth];
    const Index skipped = transpose_depth - count;
    if (can_transpose_) {
      decode_transposed<Simd, From>(start_of(vector) - (skipped * bytes), columns_, block);
    } else {
      const Vector only = decode_lanes<Simd, From>(start_of(vector), column_stride_, live_);
      TILEMUL_EACH (k, transpose_depth) block[k] = only;
    }
    // A lone row has too few FMAs to hide the block's trip through memory.
    if constexpr (Height == 1 && !EmulatesFma<Simd>) {
      TILEMUL_EACH (k, transpose_depth) {
        if (k >= skipped) take_in(sums, vector, k - static_cast<int>(skipped), block[k]);
      }
    } else {
      for (int k = 0; k < count; ++k) take_in(sums, vector, k, block[skipped + k]);
    }
  }

  [[gnu::always_inline]] void take_in_step(Sums& sums, int vector) const {
    constexpr int depth = deepest_transpose<Simd>;
    Vector block[depth];
    if constexpr (From == Encoding::bf16) {
      // Pairs move as 32-bit words, which halves the shuffles.
      decode_transposed<Simd, Encoding::f32>(start_of(vector), columns_, block);
      TILEMUL_EACH (pair, depth) {
        take_in(sums, vector, 2 * pair, member_of_pairs<Simd, Encoding::bf16_even>(block[pair]));
        take_in(sums, vector, (2 * pair) + 1,
                member_of_pairs<Simd, Encoding::bf16_odd>(block[pair]));
      }
    } else {
      TILEMUL_UNROLL
      for (int first = 0; first < step; first += depth) {
        decode_transposed<Simd, From>(opaque(start_of(vector) + (first * bytes)), columns_, block);
        TILEMUL_EACH (k, depth) take_in(sums, vector, first + k, block[k]);
      }
    }
  }

  Broadcasts<Simd, Height, (Height > 8)> a_;
  const std::byte* b_;
  Index column_stride_;
  Index last_offset_;
  Index live_;
  bool can_transpose_;
  bool may_overlap_;
  NextRuns<Simd::lanes> next_;
  Index columns_[Simd::lanes];
};

/// Feeds bf16's dot instruction the words that a packed panel would hold, so the bits are the same.
/// It reads a whole cache line of each column at once, since columns may share a set of L1.
template <class Simd, int Height, int Vectors>
class PairColumnReader {
 public:
  using Vector = typename Simd::Vector;
  using Sums = Vector[Height][Vectors];
  static constexpr ReaderTraits reads{
      .has_own_epilogue = false, .fetches_next_runs = true, .chains = {2, 2}};
  static constexpr Index overlapped_step = 2 * Simd::lanes;

  [[gnu::always_inline]] explicit PairColumnReader(const TileStart& at)
      : a_(at.a),
        a_row_stride_(at.walk.a_row_stride),
        b_(at.b),
        may_overlap_(at.walk.overlaps_runs),
        next_(at.walk, at.b, at.walk.b_column_stride) {
    place_runs<Simd>(columns_, at.walk.b_column_stride, at.patch.width);
  }

  [[gnu::always_inline]] void multiply(Sums& sums, Index depth) {
    for (; depth >= overlapped_step; depth -= overlapped_step) {
      next_.fetch<overlapped_step * bytes>();
      take_step(sums);
    }
    if (depth > 0) take_in_rest(sums, depth);
  }

  [[nodiscard]] bool may_overlap() const { return may_overlap_; }

  [[gnu::always_inline]] void take_step(Sums& sums) {
    Vector words[Simd::lanes];
    TILEMUL_EACH (c, Simd::lanes) words[c] = pinned<Simd>(Simd::load(b_ + columns_[c]));
    Simd::transpose(words);
    const std::byte* rows[Height];
    TILEMUL_EACH (r, Height) rows[r] = opaque(r == 0 ? a_ : rows[r - 1] + a_row_stride_);
    TILEMUL_EACH (word, Simd::lanes) {
      TILEMUL_EACH (r, Height) {
        const Vector a = Simd::broadcast(rows[r] + (word * word_bytes));
        sums[r][0] = Simd::add_pair_products(sums[r][0], a, words[word]);
      }
    }
    skip(overlapped_step);
  }

  [[gnu::always_inline]] void skip(Index depth) {
    a_ = opaque(a_ + (depth * bytes));
    b_ = opaque(b_ + (depth * bytes));
  }

 private:
  static_assert(Vectors == 1);
  static constexpr Index bytes = 2;

  /// A last k that has no pair is given one of zeros.
  [[gnu::always_inline]] void take_in_rest(Sums& sums, Index depth) const {
    Vector words[Simd::lanes];
    Vector rows[Height];
    transpose_rest(b_, columns_, depth * bytes, words);
    TILEMUL_EACH (r, Height)
      rows[r] = Vector(Simd::load_bytes(a_ + (r * a_row_stride_), depth * bytes));
    for (Index word = 0; 2 * word < depth; ++word) {
      TILEMUL_EACH (r, Height) {
        const Vector a =
            Simd::broadcast(reinterpret_cast<const std::byte*>(&rows[r]) + (word * word_bytes));
        sums[r][0] = Simd::add_pair_products(sums[r][0], a, words[word]);
      }
    }
  }

  [[gnu::always_inline]] static void transpose_rest(const std::byte* b,
                                                    const Index (&columns)[Simd::lanes],
                                                    Index count, Vector (&words)[Simd::lanes]) {
    Vector lines[Simd::lanes];
    TILEMUL_EACH (c, Simd::lanes) lines[c] = Vector(Simd::load_bytes(b + columns[c], count));
    Simd::transpose(lines);
    TILEMUL_EACH (c, Simd::lanes) words[c] = lines[c];
  }

  const std::byte* a_;
  Index a_row_stride_;
  const std::byte* b_;
  bool may_overlap_;
  NextRuns<> next_;
  Index columns_[Simd::lanes];
};

}  // namespace tilemul::cpu
