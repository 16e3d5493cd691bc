// The ways of taking one step of a panel's words apart, into parts that each meet a word of A.
#pragma once

#include "cpu/kernels/prelude.hpp"

namespace tilemul::cpu {

/// Words of `Width`-bit elements, which need nothing done to them but an exchange of sign if
/// `Offset`, which is what that adds to a code, is not zero.
template <class Simd, int Width, int Offset = 0>
struct StoredParts {
  using Bits = typename Simd::Bits;
  static constexpr Index bits = Width;
  static constexpr int offset = Offset;
  static constexpr bool is_stored = Offset == 0;

  static Bits get(const std::byte* step, int part, int /*rows*/ = 1) {
    const auto words = Bits(Simd::load(step + (part * word_row_bytes)));
    return Offset == 0 ? words : words ^ 0x8080'8080U;
  }
};

/// 8-bit codes of type `Of`, with the sign of `As`.
template <class Simd, Type Of, Type As>
using ByteParts = StoredParts<Simd, 8, static_cast<int>(traits(As).lowest() - traits(Of).lowest())>;

/// 4-bit codes as unsigned bytes: the low halves, then the high ones.
template <class Simd, Type Of>
struct NibbleParts {
  using Bits = typename Simd::Bits;
  static constexpr Index bits = 4;
  static constexpr int offset = -static_cast<int>(traits(Of).lowest());
  static constexpr bool is_stored = false;

  static Bits get(const std::byte* step, int part, int /*rows*/ = 1) {
    return ((Bits(Simd::load(step)) ^ (0x1111'1111U * offset)) >> (4 * part)) & 0x0F0F'0F0FU;
  }
};

/// Any integer codes in 16 bits.
template <class Simd, Type Of>
struct HalfParts {
  using Bits = typename Simd::Bits;
  static constexpr Index bits = traits(Of).bits;
  static constexpr int offset = 0;
  static constexpr bool is_stored = false;

  static Bits get(const std::byte* step, int part, int rows = 1) {
    using Halves = VectorOf<std::uint16_t, 2 * Simd::lanes>;
    constexpr int width = bits;
    const auto halves = Halves(Simd::load(step + (part * width / 16 * word_row_bytes)));
    const int below = part * width % 16;
    if constexpr (traits(Of).kind == Kind::signed_integer) {
      using Signed = VectorOf<std::int16_t, 2 * Simd::lanes>;
      // One multiplication in place of two shifts, unless many rows keep the multipliers busy.
      if constexpr (width == 8 && requires { &Simd::add_byte_products; }) {
        using Bytes = typename Simd::Bytes;
        if (below == 0 && rows < 3) return Simd::multiply_pairs(Bytes(Halves{} + 1), Bytes(halves));
      }
      return Bits(Signed(halves << (16 - width - below)) >> (16 - width));
    } else {
      return Bits((halves >> below) & ((1U << width) - 1));
    }
  }
};

}  // namespace tilemul::cpu
