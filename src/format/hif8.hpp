// The constants of HiFloat8, whose codes are a sign, a prefix, an exponent and a fraction.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace tilemul::hif8 {

/// The codes that share a prefix. They hold the exponents from `least_exponent` up to twice that,
/// then the negatives of those.
struct Band {
  std::uint32_t first_code;
  int least_exponent;
  int fraction_bits;
};

inline constexpr std::array<Band, 5> bands{
    {{0x60, 8, 1}, {0x40, 4, 2}, {0x20, 2, 3}, {0x10, 1, 3}, {0x08, 0, 3}}};

/// Codes 1 to 7 are 2 to the power of this plus the code.
inline constexpr int zero_exponent = -23;
inline constexpr int least_normal_exponent = -15;
inline constexpr std::uint32_t infinity_code = 0x6F;
inline constexpr std::uint32_t nan_code = 0x80;
/// Halfway from the largest number to the value whose code infinity has taken.
inline constexpr double overflow = 40960;

/// The value of a code without its sign. For that of infinity, it is the number whose place it
/// took.
constexpr double magnitude_of(std::uint32_t code) {
  const auto power_of_two = [](int exponent) {
    return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52U);
  };
  for (const Band& band : bands) {
    if (code < band.first_code) continue;
    const std::uint32_t rest = code - band.first_code;
    const int steps = static_cast<int>(rest >> band.fraction_bits);
    const bool negative = band.least_exponent > 0 && steps >= band.least_exponent;
    const int exponent = negative ? -steps : steps + band.least_exponent;
    const std::uint32_t one = 1U << band.fraction_bits;
    return (one + (rest % one)) * power_of_two(exponent - band.fraction_bits);
  }
  return code == 0 ? 0 : power_of_two(static_cast<int>(code) + zero_exponent);
}

}  // namespace tilemul::hif8
