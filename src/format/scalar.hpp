// Decoding and encoding one element: the definition that the vector codecs are tested against.
#pragma once

#include <cstdint>

#include "tilemul/types.hpp"

namespace tilemul {

/// The value of a code of any type but f64. Exact.
double decode(Type type, std::uint32_t code);

/// The nearest code of such a type, whatever the rounding mode is. Integers and e2m1 saturate, NaN
/// giving 0; other types overflow to infinity, or else to NaN.
std::uint32_t encode(Type type, double value);

/// Reads an element of any type and alignment; a 4-bit code is the low half of its byte.
double load_element(Type type, const void* address);

/// Rounds once and writes an element of any type and alignment.
void store_element(Type type, void* address, double value);

/// f32 keeps 23 fraction bits and tf32 keeps 10.
inline constexpr std::uint32_t tf32_dropped_bits = (1U << 13U) - 1;
inline constexpr std::uint32_t tf32_half_unit = 1U << 12U;

/// Rounds to 10 fraction bits, ties away from zero.
float round_to_tf32(float value);

}  // namespace tilemul
