// The 16-entry tables with which narrow floats are decoded, worked out from their traits.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "format/hif8.hpp"
#include "format/traits.hpp"

namespace tilemul::cpu {

using ByteTable = std::array<std::uint8_t, 16>;

/// The sixteen entries from n on move bytes down by n places, and fill the rest with zeros.
inline constexpr auto shifts_down = [] {
  std::array<std::byte, 48> places{};
  for (unsigned place = 0; place < places.size(); ++place)
    places[place] = static_cast<std::byte>(place < 16 ? place : 0x80);
  return places;
}();

template <class Entry>
consteval ByteTable byte_table(const Entry& entry) {
  ByteTable table{};
  for (unsigned index = 0; index < table.size(); ++index) {
    table[index] = static_cast<std::uint8_t>(entry(index));
  }
  return table;
}

inline constexpr unsigned bf16_fraction_bits = 7;
inline constexpr int bf16_bias = 127;

/// The bf16 that a magnitude would be if it were a normal number.
consteval unsigned as_normal_bf16(const Traits& format, unsigned magnitude) {
  return (magnitude << (bf16_fraction_bits - format.fraction_bits)) +
         (static_cast<unsigned>(bf16_bias - format.bias()) << bf16_fraction_bits);
}

/// The bf16 that it really is.
consteval unsigned as_bf16(const Traits& format, unsigned magnitude) {
  const unsigned one = 1U << format.fraction_bits;
  const unsigned codes = 1U << (format.bits - 1);
  if (format.kind == Kind::ieee && magnitude == codes - one) return 0x7F80;
  if (format.kind == Kind::ieee && magnitude > codes - one) return 0x7FC0;
  if (format.kind == Kind::one_nan && magnitude == codes - 1) return 0x7FC0;
  if (magnitude >= one) return as_normal_bf16(format, magnitude);
  if (magnitude == 0) return 0;
  const auto shift = static_cast<unsigned>(std::countl_zero(magnitude) - std::countl_zero(one));
  return as_normal_bf16(format, magnitude << shift) - (shift << bf16_fraction_bits);
}

/// The eight hif8 magnitudes that share their top four bits lie evenly among the bf16 codes, once
/// the binades of negative exponents are put in rising order.
struct Hif8Octet {
  /// XORed into the magnitude, this leaves its rank within the octet.
  unsigned flip;
  /// Its bf16 is that of 2^-23, plus (rank + start) steps of this size.
  unsigned start;
  unsigned step;
};

consteval Hif8Octet hif8_octet(unsigned top) {
  const unsigned first = 8 * top;
  for (const hif8::Band& band : hif8::bands) {
    if (first < band.first_code) continue;
    const int binades = 8 >> band.fraction_bits;
    const auto steps = static_cast<int>((first - band.first_code) >> band.fraction_bits);
    const bool negative = band.least_exponent > 0 && steps >= band.least_exponent;
    const int lowest = negative ? 1 - steps - binades : steps + band.least_exponent;
    return {first | (negative ? static_cast<unsigned>(binades - 1) << band.fraction_bits : 0),
            static_cast<unsigned>(lowest - hif8::zero_exponent) << band.fraction_bits,
            1U << (bf16_fraction_bits - band.fraction_bits)};
  }
  return {0, 0, 1U << bf16_fraction_bits};
}

}  // namespace tilemul::cpu
