// The readers of wide floats that have the columns of B in their lanes.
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
  static constexpr ReaderTraits reads{};

  [[gnu::always_inline]] explicit InterleavedReader(const TileStart& at)
      : a_{at.a, at.walk.a_row_stride, at.walk.a_depth_stride},
        b_(at.b),
        depth_stride_(at.walk.b_depth_stride),
        panel_stride_(at.walk.b_panel_stride),
        last_offset_(at.patch.b_last_offset),
        readable_(at.walk.b_padded ? Simd::lanes : at.patch.width),
        prefetches_(is_tallest && at.inputs != nullptr) {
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
    if (Vectors == 1 && readable_ < Simd::lanes) {
      take_in<true>(sums, depth);
    } else {
      take_in<false>(sums, depth);
    }
  }

 private:
  static constexpr std::array members{Members...};
  static constexpr int step = sizeof...(Members);
  static constexpr Index bytes = encoded_bytes(members[0]);
  static constexpr Index element = sizeof(typename Simd::Scalar);
  static constexpr bool is_tallest = PrefetchesB<Simd> && Height > 4 &&
                                     Vectors == Simd::main_vectors&& bytes == element&& step == 1;

  template <bool Masked>
  [[gnu::always_inline]] void take_in(Sums& sums, Index depth) {
    constexpr Index unrolled = 4;
    if constexpr (FusesBroadcasts<Simd> && Vectors == 1 && Height > 2 &&
                  members[0] == native_encoding<Simd>) {
      if (a_.depth_stride == element) take_in_fused<Masked>(sums, depth);
    }
    for (; !Masked && !EmulatesFma<Simd> && depth >= unrolled; depth -= unrolled) {
      TILEMUL_UNROLL
      for (Index k = 0; k < unrolled; k += step) take_in_step<Masked>(sums);
    }
    for (; depth >= step; depth -= step) take_in_step<Masked>(sums);
    if (step == 2 && depth == 1) take_in_one<0, Masked>(sums);
  }

  /// With one vector, each element of A is used once, and the FMA may as well fetch it. That stays
  /// one micro-op only at a constant distance from a register, so each row gets its own.
  template <bool Masked>
  [[gnu::always_inline]] void take_in_fused(Sums& sums, Index& depth) {
    constexpr Index unrolled = 8;
    for (; depth >= unrolled; depth -= unrolled) {
      const std::byte* rows[Height];
      TILEMUL_UNROLL
      for (int r = 0; r < Height; ++r)
        rows[r] = opaque((r == 0 ? a_.at : rows[r - 1] + a_.row_offsets[1]));
      TILEMUL_UNROLL
      for (Index k = 0; k < unrolled; ++k) {
        const Vector b = load<0, Masked>(0);
        TILEMUL_UNROLL
        for (int r = 0; r < Height; ++r)
          sums[r][0] = Simd::fma_from(rows[r] + (k * element), b, sums[r][0]);
        b_ = opaque(b_ + depth_stride_);
      }
      a_.at += unrolled * element;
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

  template <int Member, bool Masked>
  [[gnu::always_inline]] void take_in_one(Sums& sums) {
    outer_product<Height, Vectors>(
        [&](int r) { return a_.get(r, Member); },
        [&](int v) {
          const Vector b = load<Member, Masked>(v);
          const auto at = reinterpret_cast<std::intptr_t>(b_) + offset(v);
          if constexpr (Copies) {
            Simd::store(copy_ + (v * sizeof b), b);
            if (Member == 0 && (v * Simd::lanes * bytes) % cache_line == 0)
              prefetch<Into::l2>(at + (12 * depth_stride_));
          } else if (prefetches_) {
            prefetch<Into::l1>(at + (4 * depth_stride_));
          }
          return b;
        },
        [&](int r, int v, Vector a, Vector b) { sums[r][v] = Simd::fma(a, b, sums[r][v]); });
    if constexpr (Copies) copy_ = opaque(copy_ + sizeof(Vector[Vectors]));
  }

  Broadcasts<Simd, Height> a_;
  const std::byte* b_;
  Index depth_stride_;
  Index panel_stride_;
  Index last_offset_;
  Index readable_;
  /// A product of one short block has B in L1 already.
  bool prefetches_;
  std::byte* copy_ = nullptr;
};

/// Reads B along K, a few k of one column per lane, and transposes them.
template <class Simd, int Height, int Vectors, Encoding From>
class ColumnReader {
 public:
  using Vector = typename Simd::Vector;
  using Sums = Vector[Height][Vectors];
  static constexpr ReaderTraits reads{};

  [[gnu::always_inline]] explicit ColumnReader(const TileStart& at)
      : a_{at.a, at.walk.a_row_stride, sizeof(typename Simd::Scalar)},
        b_(at.b),
        column_stride_(at.walk.b_column_stride),
        last_offset_(at.patch.b_last_offset),
        live_(std::min<Index>(at.patch.width, Simd::lanes)),
        can_transpose_(at.walk.depth >= transpose_depth) {
    place_runs<Simd>(columns_, column_stride_, Vectors == 1 ? live_ : Simd::lanes);
  }

  [[gnu::always_inline]] void multiply(Sums& sums, Index depth) {
    constexpr Index step = 2 * transpose_depth;
    for (; depth >= step; depth -= step) {
      TILEMUL_UNROLL
      for (int v = 0; v < Vectors; ++v) take_in_step(sums, v);
      advance(step);
    }
    while (depth > 0) {
      const Index taken = std::min<Index>(depth, can_transpose_ ? transpose_depth : 1);
      TILEMUL_UNROLL
      for (int v = 0; v < Vectors; ++v) take_in_few(sums, v, taken);
      advance(taken);
      depth -= taken;
    }
  }

 private:
  static_assert(Vectors <= 2);
  static constexpr Index bytes = encoded_bytes(From);

  [[nodiscard, gnu::always_inline]] const std::byte* start_of(int vector) const {
    return vector == 0 ? b_ : b_ + last_offset_;
  }

  [[gnu::always_inline]] void advance(Index depth) {
    a_.at = opaque(a_.at + (depth * a_.depth_stride));
    b_ = opaque(b_ + (depth * bytes));
  }

  [[gnu::always_inline]] void take_in(Sums& sums, int vector, int k, Vector b) const {
    TILEMUL_UNROLL
    for (int r = 0; r < Height; ++r) sums[r][vector] = Simd::fma(a_.get(r, k), b, sums[r][vector]);
  }

  /// A block that would overhang moves back over k that have been taken in.
  [[gnu::always_inline]] void take_in_few(Sums& sums, int vector, Index count) const {
    Vector block[transpose_depth];
    const Index skipped = transpose_depth - count;
    if (can_transpose_) {
      decode_transposed<Simd, From>(start_of(vector) - (skipped * bytes), columns_, block);
    } else {
      block[skipped] = decode_lanes<Simd, From>(start_of(vector), column_stride_, live_);
    }
    for (int k = 0; k < count; ++k) take_in(sums, vector, k, block[skipped + k]);
  }

  [[gnu::always_inline]] void take_in_step(Sums& sums, int vector) const {
    Vector block[transpose_depth];
    if constexpr (From == Encoding::bf16) {
      // Pairs move as 32-bit words, which halves the shuffles.
      decode_transposed<Simd, Encoding::f32>(start_of(vector), columns_, block);
      TILEMUL_UNROLL
      for (int pair = 0; pair < transpose_depth; ++pair) {
        take_in(sums, vector, 2 * pair, member_of_pairs<Simd, Encoding::bf16_even>(block[pair]));
        take_in(sums, vector, (2 * pair) + 1,
                member_of_pairs<Simd, Encoding::bf16_odd>(block[pair]));
      }
    } else {
      TILEMUL_UNROLL
      for (int first = 0; first < 2 * transpose_depth; first += transpose_depth) {
        decode_transposed<Simd, From>(opaque(start_of(vector) + (first * bytes)), columns_, block);
        TILEMUL_UNROLL
        for (int k = 0; k < transpose_depth; ++k) take_in(sums, vector, first + k, block[k]);
      }
    }
  }

  Broadcasts<Simd, Height> a_;
  const std::byte* b_;
  Index column_stride_;
  Index last_offset_;
  Index live_;
  bool can_transpose_;
  Index columns_[Simd::lanes];
};

}  // namespace tilemul::cpu
