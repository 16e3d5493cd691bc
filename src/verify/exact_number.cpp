// Adding, scaling and rounding an `ExactNumber`.
#include "verify/exact_number.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace tilemul::verify {
namespace {

constexpr int precision = std::numeric_limits<double>::digits;
constexpr int least_exponent = std::numeric_limits<double>::min_exponent - precision;

}  // namespace

Dyadic Dyadic::of(double value) {
  if (value == 0) return {0, 0};
  constexpr std::uint64_t hidden_bit = std::uint64_t{1} << (precision - 1);
  const auto bits = std::bit_cast<std::uint64_t>(std::fabs(value));
  const auto field = static_cast<int>(bits / hidden_bit);
  const std::uint64_t whole = (bits % hidden_bit) + (field != 0 ? hidden_bit : 0);
  const int zeros = std::countr_zero(whole);
  const Wide odd = whole >> zeros;
  return {value < 0 ? -odd : odd, least_exponent + std::max(field, 1) - 1 + zeros};
}

void ExactNumber::add(const Dyadic& term) {
  term.for_each_digit([&](int place, std::int64_t digit) {
    if (digits_.empty()) first_place_ = place;
    if (place < first_place_) {
      digits_.insert(digits_.begin(), static_cast<std::size_t>(first_place_ - place), 0);
      first_place_ = place;
    }
    const auto at = static_cast<std::size_t>(place - first_place_);
    if (at >= digits_.size()) digits_.resize(at + 1);
    digits_[at] += digit;
  });
}

void ExactNumber::multiply(double factor) {
  if (factor == 1) return;
  const Dyadic by = Dyadic::of(factor);
  int place = first_place_;
  spare_.swap(digits_);
  clear();
  for (const std::int64_t digit : spare_) add(Dyadic{digit, digit_bits * place++} * by);
}

void ExactNumber::carry() {
  constexpr std::int64_t base = 1 << digit_bits;
  for (std::size_t at = 0; at < digits_.size(); ++at) {
    const std::int64_t over = digits_[at] >> digit_bits;
    if (at + 1 == digits_.size()) {
      if (over == 0 || over == -1) break;
      digits_.push_back(0);
    }
    digits_[at] -= over * base;
    digits_[at + 1] += over;
  }
  while (!digits_.empty() && digits_.back() == 0) digits_.pop_back();
}

int ExactNumber::sign() {
  carry();
  if (digits_.empty()) return 0;
  return digits_.back() < 0 ? -1 : 1;
}

double ExactNumber::rounded(Rounding rounding) {
  const int direction = sign();
  if (direction == 0) return 0;
  if (direction < 0) {
    for (std::int64_t& digit : digits_) digit = -digit;
    const double magnitude = rounded(rounding);
    for (std::int64_t& digit : digits_) digit = -digit;
    return -magnitude;
  }
  // Four digits hold at least 64 bits. One more bit says whether any that follow are set.
  const auto count = static_cast<int>(digits_.size());
  Wide head = 0;
  for (int at = count - 1; at >= count - 4; --at)
    head = (head << digit_bits) + (at < 0 ? 0 : digits_[at]);
  const auto rest = digits_.begin() + std::max(count - 4, 0);
  head = (2 * head) + (std::any_of(digits_.begin(), rest, [](auto d) { return d != 0; }) ? 1 : 0);
  const int exponent = ((first_place_ + count - 4) * digit_bits) - 1;
  const int width = (3 * digit_bits) + 1 +
                    static_cast<int>(std::bit_width(static_cast<std::uint64_t>(digits_.back())));

  const int last = std::max(exponent + width - precision, least_exponent);
  const int dropped = std::min(last - exponent, width + 1);
  auto kept = static_cast<std::uint64_t>(head >> dropped);
  const Wide remainder = head - (Wide{kept} << dropped);
  const Wide half = Wide{1} << (dropped - 1);
  if (rounding == Rounding::odd) {
    kept |= remainder != 0 ? 1U : 0U;
  } else if (remainder > half || (remainder == half && kept % 2 == 1)) {
    ++kept;
  }
  return std::ldexp(static_cast<double>(kept), last);
}

}  // namespace tilemul::verify
