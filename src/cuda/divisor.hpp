// Division by a number that the host knows. A GPU takes over 100 cycles to divide, and a small
// product waits for a dozen quotients before it can start.
#pragma once

#include "base/arithmetic.hpp"

namespace tilemul::cuda {

class Divisor {
 public:
  constexpr explicit Divisor(Index value = 1)
      : value_(value), reciprocal_(~std::uint64_t{0} / static_cast<std::uint64_t>(value)) {}

  [[nodiscard]] constexpr Index value() const { return value_; }

  /// `dividend` is not negative.
  friend constexpr Index operator/(Index dividend, const Divisor& divisor) {
    if (dividend < divisor.value_) return 0;
    const auto at_most_one_less = static_cast<Index>(
        (static_cast<__uint128_t>(static_cast<std::uint64_t>(dividend)) * divisor.reciprocal_) >>
        64U);
    const Index rest = dividend - (at_most_one_less * divisor.value_);
    return at_most_one_less + (rest >= divisor.value_ ? 1 : 0);
  }

  /// Much quicker, for a divisor that also has 31 bits.
  friend constexpr int operator/(int dividend, const Divisor& divisor) {
    const auto value = static_cast<int>(divisor.value_);
    const auto at_most_one_less = static_cast<int>(
        (static_cast<std::uint32_t>(dividend) * (divisor.reciprocal_ >> 32U)) >> 32U);
    return at_most_one_less + (dividend - (at_most_one_less * value) >= value ? 1 : 0);
  }

  friend constexpr int operator%(int dividend, const Divisor& divisor) {
    return dividend - (dividend / divisor * static_cast<int>(divisor.value_));
  }

 private:
  Index value_;
  std::uint64_t reciprocal_;
};

}  // namespace tilemul::cuda
