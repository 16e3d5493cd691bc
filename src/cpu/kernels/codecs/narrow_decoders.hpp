// One vector decoder per narrow format, used both in staging and inside kernels. Each lane holds a
// 32-bit word of 4 or 8 consecutive codes, and vector d of the result holds code d of every word.
//
// Floats are decoded a byte at a time into the two bytes of a bf16, which holds all of them
// exactly. For that the vector struct supplies, on `Bytes` and within each 16 of them:
//   lookup(table, i)        the entry for the low half of i, or zero if its top bit is set
//   add_saturated(a, b)     without sign
//   zero_unless(a, b)       a where b, which is below 128, is not zero
//   any(mask)               across the whole vector
//   multiply_pairs(u, s)    16-bit sums of two neighbouring products, unsigned times signed
#pragma once

#include "cpu/kernels/codecs/zip.hpp"
#include "cpu/kernels/prelude.hpp"

namespace tilemul::cpu {

template <class Simd>
class Words {
 public:
  using Vector = typename Simd::Vector;
  using Bits = typename Simd::Bits;
  using Bytes = typename Simd::Bytes;
  using Halves = VectorOf<std::uint16_t, 2 * Simd::lanes>;
  using Whole = VectorOf<std::int32_t, Simd::lanes>;

  template <Type Of>
  [[gnu::always_inline]] static void decode(Bits words, Vector (&out)[traits(Of).interleave]) {
    constexpr Traits format = traits(Of);
    if constexpr (format.is_integer() || format.kind == Kind::power_of_two) {
      TILEMUL_EACH (code, format.interleave) out[code] = field<Of>(words, code);
    } else if constexpr (format.bits == 4) {
      const Bytes codes = in_zipping_order(words);
      spread<2>(float4<Of>(codes & 0x0FU), out);
      spread<2>(float4<Of>(shifted_down<4>(codes) & 0x0FU), out + 1);
    } else if constexpr (format.kind == Kind::tapered) {
      spread<1>(hif8(in_zipping_order(words)), out);
    } else {
      spread<1>(float8<Of>(in_zipping_order(words)), out);
    }
  }

 private:
  /// The bf16 of the first two bytes of each word, and of the last two.
  struct Pairs {
    Bits first;
    Bits last;
  };

  template <int Count>
  static Bytes shifted_down(Bytes bytes) {
    return Bytes(Halves(bytes) >> Count);
  }

  static Bytes in_zipping_order(Bits words) {
    static constexpr ByteTable order{0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return Simd::lookup(Bytes(words), Simd::table(order));
  }

  static Bytes look_up(const ByteTable& table, Bytes index) {
    return Simd::lookup(Simd::table(table), index);
  }

  static Pairs paired(Bytes low, Bytes high) {
    return {Bits(zip<0>(low, high)), Bits(zip<1>(low, high))};
  }

  template <int Stride>
  static void spread(Pairs pairs, Vector* out) {
    out[0] = Vector(pairs.first << 16U);
    out[Stride] = Vector(pairs.first & 0xFFFF'0000U);
    out[2 * Stride] = Vector(pairs.last << 16U);
    out[3 * Stride] = Vector(pairs.last & 0xFFFF'0000U);
  }

  template <Type Of>
  static Vector field(Bits words, int code) {
    constexpr int bits = traits(Of).bits;
    if constexpr (traits(Of).kind == Kind::signed_integer) {
      return __builtin_convertvector(Whole(words << (32 - (bits * (code + 1)))) >> (32 - bits),
                                     Vector);
    }
    const Bits field = (words >> (bits * code)) & ((1U << bits) - 1);
    if constexpr (traits(Of).is_integer()) return __builtin_convertvector(Whole(field), Vector);
    // One more bit turns the lowest exponent into 2^-127, and the highest into a NaN.
    const Bits at_either_end = Bits(Whole((field + 1) & 0xFFU) < 2);
    return Vector((field << 23U) | (at_either_end & (1U << 22U)));
  }

  template <Type Of>
  static Pairs float4(Bytes codes) {
    static constexpr ByteTable low =
        byte_table([](unsigned code) consteval { return as_bf16(traits(Of), code % 8); });
    static constexpr ByteTable high = byte_table([](unsigned code) consteval {
      return (as_bf16(traits(Of), code % 8) >> 8U) | (code / 8 << 7U);
    });
    return paired(look_up(low, codes), look_up(high, codes));
  }

  /// Every code is taken as a normal number. Those that are not lie together, once the magnitudes
  /// wrap round, and a table corrects them.
  template <Type Of>
  static Pairs float8(Bytes codes) {
    constexpr int shift = bf16_fraction_bits - traits(Of).fraction_bits;
    constexpr std::uint8_t wrap = 8;
    constexpr auto correction = [](unsigned index) consteval {
      const unsigned magnitude = (index - wrap) % 128;
      return as_normal_bf16(traits(Of), magnitude) ^ as_bf16(traits(Of), magnitude);
    };
    static constexpr ByteTable low_fix = byte_table(correction);
    static constexpr ByteTable high_fix =
        byte_table([&](unsigned index) consteval { return correction(index) >> 8U; });
    static constexpr ByteTable normal_high = byte_table([](unsigned top) consteval {
      return (as_normal_bf16(traits(Of), (top << (8 - shift)) % 128) >> 8U) |
             ((top << (8 - shift)) & 0x80U);
    });
    static constexpr ByteTable normal_low =
        byte_table([](unsigned index) consteval { return (index - wrap) << shift; });
    const Bytes wrapped = (codes + wrap) & 0x7FU;
    // The sign is in the table only if it fits its index.
    const Bytes high = look_up(normal_high, shifted_down<8 - shift>(codes) & 0x0FU) |
                       (shift > 4 ? codes & 0x80U : Bytes{});
    const Bytes unusual = Simd::add_saturated(wrapped, Bytes{} + 0x70U);
    return paired(look_up(normal_low, wrapped) ^ look_up(low_fix, unusual),
                  high ^ look_up(high_fix, unusual));
  }

  /// Half of the bf16 is computed, since a step of 128 does not fit a signed byte: that half is
  /// (rank + start) * step / 2 - 128 * base, where the base also carries the sign.
  static Pairs hif8(Bytes codes) {
    static constexpr ByteTable flips =
        byte_table([](unsigned top) consteval { return hif8_octet(top).flip; });
    static constexpr ByteTable starts =
        byte_table([](unsigned top) consteval { return hif8_octet(top).start; });
    static constexpr ByteTable half_steps =
        byte_table([](unsigned top) consteval { return hif8_octet(top).step / 2; });
    constexpr std::uint8_t usual_base = 256 - ((bf16_bias + hif8::zero_exponent) / 2);
    const Bytes magnitude = codes & 0x7FU;
    const Bytes top = shifted_down<3>(codes) & 0x0FU;
    Bytes count = (magnitude ^ look_up(flips, top)) + look_up(starts, top);
    Bytes base = Simd::zero_unless((codes ^ magnitude) ^ usual_base, magnitude);
    Bytes half_step = look_up(half_steps, top);
    const auto infinite = Bytes(magnitude == hif8::infinity_code);
    const auto nan = Bytes(codes == hif8::nan_code);
    if (Simd::any(infinite | nan)) [[unlikely]] {
      // One more step from the code of infinity reaches 2^16, and 56 more of the base 2^128.
      count -= infinite | nan;
      base -= infinite & 56U;
      half_step |= nan;
    }
    const Bytes minus_128 = Bytes{} + 0x80U;
    const auto first =
        Halves(Simd::multiply_pairs(zip<0>(count, base), zip<0>(half_step, minus_128)));
    const auto last =
        Halves(Simd::multiply_pairs(zip<1>(count, base), zip<1>(half_step, minus_128)));
    return {Bits(first + first), Bits(last + last)};
  }
};

template <class Simd, Type Of>
[[gnu::always_inline]] inline void decode_words(
    const std::byte* source, typename Simd::Vector (&out)[traits(Of).interleave]) {
  Words<Simd>::template decode<Of>(typename Simd::Bits(Simd::load(source)), out);
}

}  // namespace tilemul::cpu
