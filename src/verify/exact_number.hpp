// A binary number of any length, for sums and products of doubles with no rounding.
#pragma once

#include <cstdint>
#include <vector>

namespace tilemul::verify {

__extension__ using Wide = __int128;

/// Two digits' product, times a block's depth, is still exact in a double.
inline constexpr int digit_bits = 21;

/// significand * 2^exponent.
struct Dyadic {
  Wide significand;
  int exponent;

  /// `value` must be finite.
  static Dyadic of(double value);
  Dyadic operator*(const Dyadic& other) const {
    return {significand * other.significand, exponent + other.exponent};
  }

  /// Calls `visit(place, digit)` for the signed digits that are worth 2^(place * digit_bits). The
  /// significand may have up to 106 bits.
  template <class Visit>
  void for_each_digit(const Visit& visit) const {
    const int shift = ((exponent % digit_bits) + digit_bits) % digit_bits;
    const std::int64_t sign = significand < 0 ? -1 : 1;
    Wide rest = (sign * significand) << shift;
    for (int place = (exponent - shift) / digit_bits; rest != 0; rest >>= digit_bits, ++place) {
      if (const auto digit = static_cast<std::int64_t>(rest & ((1 << digit_bits) - 1));
          digit != 0) {
        visit(place, sign * digit);
      }
    }
  }
};

enum class Rounding : std::uint8_t {
  nearest,
  /// An inexact result ends in a one, so that narrowing it further rounds as if only once.
  odd,
};

class ExactNumber {
 public:
  /// Keeps its memory.
  void clear() { digits_.clear(); }
  void add(const Dyadic& term);
  /// `factor` must be finite.
  void multiply(double factor);
  [[nodiscard]] double rounded(Rounding rounding);
  /// -1, 0 or 1.
  [[nodiscard]] int sign();

 private:
  /// Leaves every digit but the last in [0, 2^digit_bits), and the last not zero.
  void carry();

  /// Signed, with carries pending. The first is worth 2^(first_place_ * digit_bits).
  std::vector<std::int64_t> digits_;
  std::vector<std::int64_t> spare_;
  int first_place_ = 0;
};

}  // namespace tilemul::verify
