// The one table of number formats.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tilemul/types.hpp"

namespace tilemul {

struct Traits {
  /// The short name first, then the other spellings.
  std::array<std::string_view, 4> names;
  int bytes;
  int exponent_bits;
  int fraction_bits;
  /// How many consecutive k lie side by side in a packed panel: the depth of the type's
  /// dot-product instructions.
  int interleave;
};

/// Indexed by `Type`.
inline constexpr std::array type_table{
    Traits{{"f64", "float64", "fp64", "double"}, 8, 11, 52, 1},
    Traits{{"f32", "float32", "fp32", "single"}, 4, 8, 23, 1},
    Traits{{"f16", "float16", "fp16", "half"}, 2, 5, 10, 1},
    Traits{{"bf16", "bfloat16"}, 2, 8, 7, 2},
};

constexpr bool is_known(Type type) { return static_cast<std::size_t>(type) < type_table.size(); }
constexpr const Traits& traits(Type type) { return type_table[static_cast<std::size_t>(type)]; }
constexpr std::int64_t size_of(Type type) { return traits(type).bytes; }

/// The type in which the products of these operands are summed.
constexpr Type accumulator_of(Type a, Type b) {
  return a == Type::f64 || b == Type::f64 ? Type::f64 : Type::f32;
}

}  // namespace tilemul
