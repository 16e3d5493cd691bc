// Integer helpers for sizes, which are signed and 64 bits wide everywhere.
#pragma once

#include <cstdint>

namespace tilemul {

using Index = std::int64_t;

inline constexpr Index kibibyte = 1024;
inline constexpr Index mebibyte = 1024 * kibibyte;

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index unit) { return ceil_div(value, unit) * unit; }
constexpr Index round_down(Index value, Index unit) { return value / unit * unit; }
/// As `ceil_div`, for a block of any size.
constexpr Index blocks_in(Index size, Index block) {
  return size == 0 ? 0 : ((size - 1) / block) + 1;
}

/// `value / divisor`, of which neither is negative. Before Ice Lake, Intel's cores take three times
/// as long over 64 bits as over 32, which a tiny product notices.
constexpr Index quick_quotient(Index value, Index divisor) {
  if (((value | divisor) >> 32) != 0) return value / divisor;
  return static_cast<std::uint32_t>(value) / static_cast<std::uint32_t>(divisor);
}

/// For estimates, where a rounded size does no harm.
constexpr double real(Index value) { return static_cast<double>(value); }

/// The half-open interval [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] constexpr Index size() const { return end - begin; }
  [[nodiscard]] constexpr bool empty() const { return end <= begin; }
  [[nodiscard]] constexpr bool contains(Index index) const { return index >= begin && index < end; }
  /// Up to `count` indices from `first`, cut off at this range's end.
  [[nodiscard]] constexpr Range slice(Index first, Index count) const {
    return {first, end - first < count ? end : first + count};
  }
};

/// Calls `visit(some of outer, some of inner)` for each part of a rectangle.
template <class Visit>
void for_each_part(Range outer, Index outer_size, Range inner, Index inner_size,
                   const Visit& visit) {
  for (Index i = outer.begin; i < outer.end; i += outer_size) {
    for (Index j = inner.begin; j < inner.end; j += inner_size)
      visit(outer.slice(i, outer_size), inner.slice(j, inner_size));
  }
}

/// Part `index` of [0, total) cut into `parts` contiguous ranges whose sizes differ by at most one.
constexpr Range even_share(Index total, Index parts, Index index) {
  // Equal to total * i / parts, without the overflow.
  const Index whole = total / parts;
  const Index rest = total % parts;
  return {(whole * index) + (rest * index / parts),
          (whole * (index + 1)) + (rest * (index + 1) / parts)};
}

}  // namespace tilemul
