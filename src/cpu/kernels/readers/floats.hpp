// The reader of wide floats for a B that lies along N.
#pragma once

#include "cpu/kernels/codecs/wide.hpp"
#include "cpu/kernels/readers/reader.hpp"

namespace tilemul::cpu {

/// Reads B along N. `Members` are the decoders of the k that lie side by side. If it `Copies`,
/// it leaves what it has decoded in the block's copy, as one panel.
template <class Simd, int Height, int Vectors, bool Copies, Encoding... Members>
class InterleavedReader {
 public:
  using Vector = typename Simd::Vector;
  using Sums = Vector[Height][Vectors];
  static constexpr bool reads_as_stored = !Copies && ((Members == native_encoding<Simd>) && ...);
  static constexpr Chains few_chains =
      SinglePrecision<Simd> && Vectors == 1 ? Chains{4, 4, 2, 2} : Chains{2, 2, 2, 2};
  static constexpr ReaderTraits reads{
      .has_own_epilogue = reads_as_stored,
      .shares_fetching = Simd::lanes == panel_width &&
                         ((Members != Encoding::tf32 && Members != native_encoding<Simd>) && ...) &&
                         Height > 2 && Vectors == Simd::main_vectors && !Copies,
      .chains = reads_as_stored && !EmulatesFma<Simd> ? few_chains : Chains{}};
  static constexpr Index overlapped_step = Height * Vectors <= 2 ? 2 : 1;

  [[gnu::always_inline]] explicit InterleavedReader(const TileStart& at)
      : a_{at.a, at.walk.a_row_stride, at.walk.a_depth_stride},
        b_(at.b),
        depth_stride_(at.walk.b_depth_stride),
        panel_stride_(at.walk.b_panel_stride),
        last_offset_(at.patch.b_last_offset),
        readable_(at.walk.b_padded ? Simd::lanes : at.patch.width),
        a_ahead_(at.walk.a_ahead),
        near_ahead_(PrefetchesB<Simd> || at.row < at.walk.near_fetching_rows ? at.near_ahead() : 0),
        shuffles_a_(at.walk.shuffles_a),
        out_(at.out),
        column_(at.column) {
    if (reads.shares_fetching && at.walk.b_ahead != 0)
      next_ = std::bit_cast<std::intptr_t>(b_) + at.half_ahead(16);
    if (is_tallest && reads_as_stored && at.inputs != nullptr) later_ = &at.inputs->later;
    if constexpr (Copies) {
      const Destination& copy = *at.inputs->copy;
      copy_ = copy.rows.data + (at.column / (Vectors * Simd::lanes) * copy.panel_stride);
    }
  }

  /// Goes on from the first k of another block.
  [[gnu::always_inline]] void aim(const std::byte* a, const std::byte* b) {
    a_.at = a;
    b_ = b;
  }

  [[gnu::always_inline]] void multiply(Sums& sums, Index depth) {
    const bool masks = Vectors == 1 && readable_ < Simd::lanes;
    masks ? take_in<true>(sums, depth) : take_in<false>(sums, depth);
  }

  [[nodiscard]] static bool may_overlap() { return true; }

  [[gnu::always_inline]] void take_step(Sums& sums) {
    const bool masks = Vectors == 1 && (MasksLanes<Simd> || readable_ < Simd::lanes);
    TILEMUL_EACH (k, overlapped_step) masks ? take_in_step<true>(sums) : take_in_step<false>(sums);
  }

  [[gnu::always_inline]] void skip(Index depth) {
    aim(a_.at + (depth * a_.depth_stride), b_ + (depth * depth_stride_));
  }

 private:
  static constexpr std::array members{Members...};
  static constexpr int step = sizeof...(Members);
  static constexpr Index bytes = encoded_bytes(members[0]);
  static constexpr Index element = sizeof(typename Simd::Scalar);
  /// With less, the hardware's prefetcher of strides would run too little ahead in B.
  static constexpr Index unrolled = 4;
  static constexpr Index row_bytes = sizeof(Vector[Vectors]);
  static constexpr bool is_tallest = Height > 4 && (Vectors == Simd::main_vectors) && !Copies;

  /// The narrower sets only have the code for the commonest type.
  static constexpr bool fetches_near = PrefetchesB<Simd> ? Vectors > 2 && step == 1 && !Copies
                                                         : MasksLanes<Simd> &&
                                                               SinglePrecision<Simd> &&
                                                               reads_as_stored && Vectors > 1;

  template <bool Masked>
  [[gnu::always_inline]] void take_in(Sums& sums, Index depth) {
    if constexpr (FusesBroadcasts<Simd> && Vectors == 1 && Height > 2 &&
                  members[0] == native_encoding<Simd>) {
      if (ShufflesRuns<Simd> && Height > 4 && shuffles_a_)
        take_in_fused<Masked, (ShufflesRuns<Simd> && Height > 4)>(sums, depth);
      if (a_.depth_stride == element) take_in_fused<Masked, false>(sums, depth);
    }
    if constexpr (is_tallest && reads_as_stored && !EmulatesFma<Simd>)
      take_in_fetching_later(sums, depth);
    if constexpr (is_tallest && PrefetchesB<Simd> && members[0] == native_encoding<Simd>)
      take_in_dense(sums, depth);
    if constexpr (fetches_near) take_in_fetching(sums, depth);
    for (; !Masked && !EmulatesFma<Simd> && depth >= unrolled; depth -= unrolled) {
      if (reads.shares_fetching && next_ != 0) {
        TILEMUL_EACH (v, Vectors) prefetch<Into::l2>(next_, offset(v));
        next_ += cache_line;
      }
      TILEMUL_EACH (k, unrolled / step) take_in_step<Masked>(sums);
    }
    for (; depth >= step; depth -= step) take_in_step<Masked>(sums);
    if (step == 2 && depth == 1) take_in_one<0, Masked>(sums);
  }

  [[gnu::always_inline]] void take_in_fetching(Sums& sums, Index& depth) {
    if (near_ahead_ == 0) return;
    for (; depth > 0; --depth) {
      if constexpr (PrefetchesB<Simd>) {
        prefetch_run<Vectors * Simd::lanes * bytes>(b_, near_ahead_);
      } else {
        // The tile on the left has fetched the line that it shares.
        TILEMUL_EACH (line, (Vectors + 1) / 2)
          prefetch<Into::l1>(b_, near_ahead_ + row_bytes - 1 - (line * cache_line));
      }
      take_in_step<false>(sums);
    }
  }

  [[gnu::always_inline]] void take_in_fetching_later(Sums& sums, Index& depth) {
    if (later_ == nullptr || later_->first == nullptr) return;
    const Index stride = later_->row_stride;
    std::intptr_t line =
        std::bit_cast<std::intptr_t>(later_->first) + (column_ * later_->column_stride) + next_;
    next_ += depth * stride;
    for (; depth >= 2; depth -= 2) {
      TILEMUL_EACH (k, 2) {
        prefetch<Into::l2>(line);
        line = opaque(line + stride);
        take_in_step<false>(sums);
      }
    }
  }

  /// A deep block's panel is one run, and constant strides leave room to prefetch all operands.
  [[gnu::always_inline]] void take_in_dense(Sums& sums, Index& depth) {
    if (a_ahead_ == 0 || last_offset_ != row_bytes - sizeof(Vector)) return;
    for (; depth >= unrolled; depth -= unrolled) {
      if (depth * element % cache_line == 0) fetch_ahead(depth * element / cache_line);
      TILEMUL_EACH (k, unrolled) {
        outer_product<Height, Vectors>(
            [&](int r) { return Simd::broadcast(a_.at + a_.row_offsets[r] + (k * element)); },
            [&](int v) {
              const std::byte* const at = b_ + (k * row_bytes) + (v * sizeof(Vector));
              if (v % 2 == 0) prefetch<Into::l1>(at, 4 * row_bytes);
              return Simd::load(at);
            },
            [&](int r, int v, Vector a, Vector b) { sums[r][v] = Simd::fma(a, b, sums[r][v]); });
      }
      a_.advance(unrolled * element);
      b_ = opaque(b_ + (unrolled * row_bytes));
    }
  }

  /// A line of each of A's next rows, and near a chain's end a row of C: all at once would stall.
  [[gnu::always_inline]] void fetch_ahead(Index lines_left) const {
    const std::intptr_t next = opaque(std::bit_cast<std::intptr_t>(a_.at) + a_ahead_);
    if (column_ == 0)
      TILEMUL_EACH (r, Height) prefetch<Into::l2>(next, a_.row_offsets[r]);
    const Index row = lines_left - 3;
    if (row < 0 || row >= Height) return;
    TILEMUL_EACH (line, Vectors)
      prefetch<Into::l1>(out_.data, (row * out_.stride) + ((line + 1) * cache_line) - element);
  }

  /// With one vector, each element of A is used once, and the FMA may as well fetch it. That stays
  /// one micro-op only at a constant distance from a register, so each row gets its own. If it
  /// `Shuffles`, every other row loads four k at once instead.
  template <bool Masked, bool Shuffles>
  [[gnu::always_inline]] void take_in_fused(Sums& sums, Index& depth) {
    for (; depth >= 2 * unrolled; depth -= 2 * unrolled) {
      const std::byte* rows[Height];
      TILEMUL_EACH (r, Height) rows[r] = opaque((r == 0 ? a_.at : rows[r - 1] + a_.row_offsets[1]));
      TILEMUL_EACH (k, 2 * unrolled) {
        const Vector b = load<0, Masked>(0);
        TILEMUL_EACH (r, Height) {
          Vector& sum = sums[r][0];
          if constexpr (Shuffles) {
            if (r % 2 == 1) {
              sum = Simd::fma(Simd::one_of_four(rows[r] + (k / 4 * 4 * element), k % 4), b, sum);
              continue;
            }
          }
          sum = Simd::fma_from(rows[r] + (k * element), b, sum);
        }
        b_ = opaque(b_ + depth_stride_);
      }
      a_.at += 2 * unrolled * element;
    }
  }

  template <bool Masked>
  [[gnu::always_inline]] void take_in_step(Sums& sums) {
    take_in_one<0, Masked>(sums);
    if constexpr (step == 2) take_in_one<1, Masked>(sums);
    a_.at = opaque(a_.at + (step * a_.depth_stride));
    b_ = opaque(b_ + (step * depth_stride_));
  }

  [[nodiscard, gnu::always_inline]] Index offset(int vector) const {
    if (Vectors > 1 && vector + 1 == Vectors) return last_offset_;
    return (vector / panel_vectors<Simd> * panel_stride_) +
           (vector % panel_vectors<Simd> * Simd::lanes * bytes);
  }

  template <int Member, bool Masked>
  [[nodiscard, gnu::always_inline]] Vector load(int vector) const {
    if constexpr (Masked) return decode_lanes<Simd, members[Member]>(b_, bytes, readable_);
    return decode_vector<Simd, members[Member]>(b_ + offset(vector));
  }

  /// With its last byte, since a row that is not aligned ends in one more line.
  [[gnu::always_inline]] void fetch_later_row(int vector) const {
    const Index ahead = offset(vector) + (12 * depth_stride_);
    if ((vector * Simd::lanes * bytes) % cache_line == 0) prefetch<Into::l2>(b_, ahead);
    if (vector + 1 == Vectors) prefetch<Into::l2>(b_, ahead + (Simd::lanes * bytes) - 1);
  }

  template <int Member, bool Masked>
  [[gnu::always_inline]] void take_in_one(Sums& sums) {
    outer_product<Height, Vectors>(
        [&](int r) { return a_.get(r, Member); },
        [&](int v) {
          Vector b = load<Member, Masked>(v);
          // Otherwise g++ may load it again for each row.
          if (Height > 1) b = pinned<Simd>(b);
          if constexpr (Copies) {
            Simd::store(copy_ + (v * sizeof b), b);
            if (Member == 0) fetch_later_row(v);
          }
          return b;
        },
        [&](int r, int v, Vector a, Vector b) { sums[r][v] = Simd::fma(a, b, sums[r][v]); });
    if constexpr (Copies) copy_ = opaque(copy_ + row_bytes);
  }

  Broadcasts<Simd, Height, (Height > 6 && Simd::lanes * element == cache_line)> a_;
  const std::byte* b_;
  Index depth_stride_;
  Index panel_stride_;
  Index last_offset_;
  Index readable_;
  Index a_ahead_;
  Index near_ahead_;
  bool shuffles_a_;
  Rows out_;
  Index column_;
  std::byte* copy_ = nullptr;
  const LaterRows* later_ = nullptr;
  /// What it fetches next: an address in a packed block, or an offset in the later rows.
  std::intptr_t next_ = 0;
};

}  // namespace tilemul::cpu
