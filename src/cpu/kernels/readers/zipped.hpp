// The reader that feeds bf16's dot instruction from a B that lies along N, with no packing.
#pragma once

#include "cpu/kernels/codecs/wide.hpp"
#include "cpu/kernels/readers/reader.hpp"

namespace tilemul::cpu {

/// Zips two rows of B into the words that a packed panel would hold, so the bits are the same.
template <class Simd, int Height, int Vectors>
class ZippingReader {
 public:
  using Vector = typename Simd::Vector;
  using Sums = Vector[Height][Vectors];
  static constexpr ReaderTraits reads{.has_own_epilogue = false};

  [[gnu::always_inline]] explicit ZippingReader(const TileStart& at)
      : a_{at.a, at.walk.a_row_stride, word_bytes},
        b_(at.b),
        depth_stride_(at.walk.b_depth_stride),
        last_offset_(at.patch.b_last_offset),
        readable_(at.patch.width * bytes),
        near_ahead_(at.near_ahead()) {}

  [[gnu::always_inline]] void multiply(Sums& sums, Index depth) {
    for (; depth >= 2; depth -= 2) {
      if (Vectors > 2 && near_ahead_ != 0)
        TILEMUL_EACH (k, 2) prefetch_run<run>(b_, near_ahead_ + (k * depth_stride_));
      take_in<true>(sums);
      a_.advance(word_bytes);
      b_ = opaque(b_ + (2 * depth_stride_));
    }
    if (depth == 1) take_in<false>(sums);
  }

 private:
  using Halves = VectorOf<std::uint16_t, Simd::lanes>;
  static constexpr Index bytes = 2;
  static constexpr Index run = Vectors * sizeof(Halves);

  [[nodiscard, gnu::always_inline]] Halves load(const std::byte* row, int vector) const {
    if constexpr (Vectors == 1) return Halves(load_codes<Simd, sizeof(Halves)>(row, readable_));
    Halves codes;
    std::memcpy(&codes, row + (vector + 1 == Vectors ? last_offset_ : vector * sizeof codes),
                sizeof codes);
    return codes;
  }

  [[gnu::always_inline]] static Vector zipped(Halves first, Halves second) {
    return [&]<int... Lane>(std::integer_sequence<int, Lane...>) __attribute__((always_inline)) {
      return Vector(
          __builtin_shufflevector(first, second, (Lane / 2) + (Lane % 2 * Simd::lanes)...));
    }(std::make_integer_sequence<int, 2 * Simd::lanes>());
  }

  /// A last k that has no `Pair` is given one of zeros.
  template <bool Pair>
  [[gnu::always_inline]] void take_in(Sums& sums) const {
    outer_product<Height, Vectors>(
        [&](int r) {
          if constexpr (Pair) return a_.get(r, 0);
          return Vector(typename Simd::Bits{} + read<std::uint16_t>(a_.at + a_.row_offsets[r]));
        },
        [&](int v) { return zipped(load(b_, v), Pair ? load(b_ + depth_stride_, v) : Halves{}); },
        [&](int r, int v, Vector a, Vector b) {
          sums[r][v] = Simd::add_pair_products(sums[r][v], a, b);
        });
  }

  Broadcasts<Simd, Height> a_;
  const std::byte* b_;
  Index depth_stride_;
  Index last_offset_;
  Index readable_;
  Index near_ahead_;
};

}  // namespace tilemul::cpu
