// A short list of sizes or strides that lives on the stack.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string>

#include "tilemul/types.hpp"

namespace tilemul {

inline constexpr int max_rank = 12;

/// One 64-bit number per axis. Written as `{m, k}`, or made from any range of integers.
class Dims {
 public:
  constexpr Dims() : values_{} {}

  template <std::integral... Integers>
    requires(sizeof...(Integers) >= 1 && sizeof...(Integers) <= max_rank)
  constexpr Dims(Integers... values)
      : values_{static_cast<std::int64_t>(values)...}, rank_(sizeof...(Integers)) {}

  template <std::ranges::input_range Range>
    requires std::integral<std::ranges::range_value_t<Range>>
  constexpr Dims(const Range& values) : values_{} {
    for (const auto value : values) push_back(static_cast<std::int64_t>(value));
  }

  constexpr void push_back(std::int64_t value) {
    if (rank_ == max_rank) {
      throw Error("a tensor has more than 12 dimensions; merge some of its batch axes");
    }
    (*this)[rank_++] = value;
  }

  [[nodiscard]] constexpr int rank() const noexcept { return rank_; }
  [[nodiscard]] constexpr const std::int64_t* begin() const noexcept { return values_.data(); }
  [[nodiscard]] constexpr const std::int64_t* end() const noexcept { return begin() + rank_; }

  constexpr std::int64_t operator[](int axis) const noexcept {
    return values_[static_cast<std::size_t>(axis)];
  }
  constexpr std::int64_t& operator[](int axis) noexcept {
    return values_[static_cast<std::size_t>(axis)];
  }

  friend constexpr bool operator==(const Dims& left, const Dims& right) noexcept {
    return std::ranges::equal(left, right);
  }

 private:
  friend class ConstView;

  /// Leaves the values unset: clearing them takes as long as a tiny product does.
  struct Unset {
    int rank;
  };
  explicit Dims(Unset unset) noexcept : rank_(unset.rank) {}

  /// A copy that reads no unused value, so that the original need never be cleared.
  [[nodiscard, gnu::always_inline]] Dims used() const noexcept {
    Dims copy(Unset{rank_});
    for (int axis = 0; axis < rank_; ++axis) copy[axis] = (*this)[axis];
    return copy;
  }

  std::array<std::int64_t, max_rank> values_;
  int rank_ = 0;
};

/// Such as "[2, 3]".
TILEMUL_API std::string to_string(const Dims& dims);

}  // namespace tilemul
