// The one table of number formats.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tilemul/types.hpp"

namespace tilemul {

/// How a code becomes a value.
enum class Kind : std::uint8_t {
  /// Sign, exponent and fraction, with infinities and NaNs in the top exponent.
  ieee,
  /// The same, but the top exponent holds numbers, except for one NaN of all ones.
  one_nan,
  /// The same, and every code is a number.
  finite,
  /// HiFloat8: the further the exponent is from zero, the fewer fraction bits are left.
  tapered,
  /// An exponent alone.
  power_of_two,
  signed_integer,
  unsigned_integer,
};

struct Traits {
  /// The short name first, then the other spellings.
  std::array<std::string_view, 4> names;
  Kind kind;
  int bits;
  int exponent_bits;
  int fraction_bits;
  /// How many consecutive k lie side by side in a packed panel: the depth of the type's
  /// dot-product instructions.
  int interleave;
  double largest;

  [[nodiscard]] constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  [[nodiscard]] constexpr bool is_integer() const {
    return kind == Kind::signed_integer || kind == Kind::unsigned_integer;
  }
  [[nodiscard]] constexpr double lowest() const {
    if (kind == Kind::unsigned_integer || kind == Kind::power_of_two) return 0;
    return kind == Kind::signed_integer ? -largest - 1 : -largest;
  }
};

/// Indexed by `Type`.
inline constexpr std::array type_table{
    Traits{{"f64", "float64", "fp64", "double"}, Kind::ieee, 64, 11, 52, 1, 0x1.FFFFFFFFFFFFFp1023},
    Traits{{"f32", "float32", "fp32", "single"}, Kind::ieee, 32, 8, 23, 1, 0x1.FFFFFEp127},
    Traits{{"f16", "float16", "fp16", "half"}, Kind::ieee, 16, 5, 10, 1, 65504},
    Traits{{"bf16", "bfloat16"}, Kind::ieee, 16, 8, 7, 2, 0x1.FEp127},
    Traits{{"e4m3", "float8_e4m3fn", "f8_e4m3", "fp8_e4m3"}, Kind::one_nan, 8, 4, 3, 4, 448},
    Traits{{"e5m2", "float8_e5m2", "f8_e5m2", "fp8_e5m2"}, Kind::ieee, 8, 5, 2, 4, 57344},
    Traits{{"hif8", "hifloat8"}, Kind::tapered, 8, 0, 3, 4, 32768},
    Traits{{"e2m1", "float4_e2m1fn", "f4_e2m1", "fp4"}, Kind::finite, 4, 2, 1, 8, 6},
    Traits{{"e8m0", "float8_e8m0fnu", "f8_e8m0"}, Kind::power_of_two, 8, 8, 0, 4, 0x1p127},
    Traits{{"i32", "int32", "s32"}, Kind::signed_integer, 32, 0, 0, 1, 2147483647},
    Traits{{"i8", "int8", "s8"}, Kind::signed_integer, 8, 0, 0, 4, 127},
    Traits{{"u8", "uint8"}, Kind::unsigned_integer, 8, 0, 0, 4, 255},
    Traits{{"i4", "int4", "s4"}, Kind::signed_integer, 4, 0, 0, 8, 7},
    Traits{{"u4", "uint4"}, Kind::unsigned_integer, 4, 0, 0, 8, 15},
};

constexpr bool is_known(Type type) { return static_cast<std::size_t>(type) < type_table.size(); }
constexpr const Traits& traits(Type type) { return type_table[static_cast<std::size_t>(type)]; }

inline constexpr auto element_sizes = [] {
  std::array<std::uint8_t, type_table.size()> sizes{};
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    sizes[index] = static_cast<std::uint8_t>((type_table[index].bits + 7) / 8);
  }
  return sizes;
}();

/// The bytes of an element that lies alone.
constexpr std::int64_t size_of(Type type) { return element_sizes[static_cast<std::size_t>(type)]; }

/// Whether its codes are decoded a 32-bit word at a time.
constexpr bool is_narrow(Type type) { return traits(type).bits <= 8; }

/// f64, f32, f16 or bf16.
constexpr bool is_wide_float(Type type) { return !is_narrow(type) && !traits(type).is_integer(); }

constexpr bool can_be_operand(Type type) { return type != Type::i32 && type != Type::e8m0; }

/// Whether saturating is a choice: other types always overflow to infinity, or never do.
constexpr bool is_float8(Type type) {
  return traits(type).bits == 8 && traits(type).fraction_bits > 0;
}

/// The float type of the sums, or of the epilogue after a sum of integers.
constexpr Type accumulator_of(Type a, Type b) {
  return a == Type::f64 || b == Type::f64 ? Type::f64 : Type::f32;
}

inline constexpr int lowest_zero_point = -128;
inline constexpr int highest_zero_point = 255;

}  // namespace tilemul
