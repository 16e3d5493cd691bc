// The element types of tiles, and their conversions, one element at a time.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tilemul/types.hpp"

namespace tilemul::tile {

/// An f32 that has been rounded to 10 fraction bits, ties away from zero.
struct Tf32 {
  std::uint32_t bits;
};

/// The bits of the two 8-bit floats.
struct E4m3 {
  std::uint8_t bits;
};
struct E5m2 {
  std::uint8_t bits;
};

template <class T, class... Listed>
concept OneOf = (std::is_same_v<T, Listed> || ...);

template <class T>
concept Byte = OneOf<T, std::int8_t, std::uint8_t>;
template <class T>
concept Float8 = OneOf<T, E4m3, E5m2>;
template <class T>
concept Half = OneOf<T, Float16, BFloat16>;

/// What holds any element of type T exactly, and what its products are summed in.
template <class T>
using ValueOf = std::conditional_t<std::is_integral_v<T>, std::int32_t, float>;

template <class To, class From>
TILEMUL_ANYWHERE constexpr To bits_as(From from) {
  return __builtin_bit_cast(To, from);
}

/// A float with a sign, `Exponent` bits of exponent and `Fraction` bits of fraction. Without
/// infinities, its top exponent holds numbers and one NaN of all ones.
template <int Exponent, int Fraction, bool HasInfinity>
struct SmallFloat {
  static constexpr int bias = (1 << (Exponent - 1)) - 1;
  static constexpr int dropped = 23 - Fraction;
  static constexpr int sign_shift = 31 - Exponent - Fraction;
  static constexpr std::uint32_t nan = (1U << (Exponent + Fraction)) - 1;
  /// The first magnitude that is not a finite number.
  static constexpr std::uint32_t overflow = HasInfinity ? nan >> Fraction << Fraction : nan;
  static constexpr std::uint32_t rebias = std::uint32_t{127 - bias} << 23U;
  static constexpr std::uint32_t least_normal = 1U << Fraction;
  /// An f32 whose last bit is worth the least subnormal.
  static constexpr std::uint32_t subnormal_unit = rebias + (std::uint32_t{dropped + 1} << 23U);
  static constexpr std::uint32_t f32_infinity = 0x7F80'0000;
  static constexpr std::uint32_t f32_sign = 0x8000'0000;

  TILEMUL_ANYWHERE static constexpr float decode(std::uint32_t code) {
    const std::uint32_t magnitude = code & nan;
    std::uint32_t bits = (magnitude << dropped) + rebias;
    if (magnitude >= overflow) bits |= f32_infinity;
    if (magnitude < least_normal && rebias != 0) {
      bits = bits_as<std::uint32_t>(bits_as<float>(subnormal_unit + magnitude) -
                                    bits_as<float>(subnormal_unit));
    }
    return bits_as<float>(bits | ((code << sign_shift) & f32_sign));
  }

  /// To nearest even. With `saturate`, all but NaN stops at the largest number.
  TILEMUL_ANYWHERE static constexpr std::uint32_t encode(float value, bool saturate) {
    const std::uint32_t sign = bits_as<std::uint32_t>(value) & f32_sign;
    const std::uint32_t bits = bits_as<std::uint32_t>(value) ^ sign;
    if (bits > f32_infinity) return nan;
    std::uint32_t code = 0;
    if (bits < rebias + (least_normal << dropped) && rebias != 0) {
      code = bits_as<std::uint32_t>(bits_as<float>(bits) + bits_as<float>(subnormal_unit)) -
             subnormal_unit;
    } else {
      code = (bits - rebias + (1U << (dropped - 1)) - 1 + ((bits >> dropped) & 1)) >> dropped;
    }
    const std::uint32_t most = saturate ? overflow - 1 : overflow;
    return (code < most ? code : most) | (sign >> sign_shift);
  }
};

template <class T>
using FormatOf = std::conditional_t<
    Half<T>,
    std::conditional_t<std::is_same_v<T, Float16>, SmallFloat<5, 10, true>, SmallFloat<8, 7, true>>,
    std::conditional_t<std::is_same_v<T, E4m3>, SmallFloat<4, 3, false>, SmallFloat<5, 2, true>>>;

/// Exact.
template <class T>
TILEMUL_ANYWHERE constexpr ValueOf<T> value_of(T element) {
  if constexpr (std::is_arithmetic_v<T>) {
    return element;
  } else if constexpr (std::is_same_v<T, Tf32>) {
    return bits_as<float>(element.bits);
  } else {
    return FormatOf<T>::decode(element.bits);
  }
}

/// Rounds once. The 8-bit types saturate.
template <class T>
TILEMUL_ANYWHERE constexpr T element_of(ValueOf<T> value) {
  if constexpr (Byte<T>) {
    constexpr int lowest = std::is_signed_v<T> ? -128 : 0;
    const int at_least = value < lowest ? lowest : value;
    return static_cast<T>(at_least > lowest + 255 ? lowest + 255 : at_least);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else if constexpr (std::is_same_v<T, Tf32>) {
    const auto bits = bits_as<std::uint32_t>(value);
    const bool is_nan = (bits << 1U) > 0xFF00'0000U;
    return {(is_nan ? bits | 0x40'0000U : bits + 0x1000U) & ~0x1FFFU};
  } else {
    return {static_cast<decltype(T::bits)>(FormatOf<T>::encode(value, Float8<T>))};
  }
}

}  // namespace tilemul::tile
