// The values that a computed number may have, and how the epilogue's steps move them.
#pragma once

#include <limits>

#include "tilemul/post_ops.hpp"

namespace tilemul::verify {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

struct Interval {
  /// What exact arithmetic gives.
  double middle;
  /// `low` is above `high` where nothing but NaN is possible.
  double low;
  double high;
  bool may_be_nan;

  /// An infinite or NaN `middle` allows only itself, and an infinite `radius` allows anything.
  static Interval around(double middle, double radius);

  [[nodiscard]] bool holds(double value) const;
  /// After `op`, computed with unit roundoff `unit`. The arguments are those of
  /// `PostOpMath::apply`.
  [[nodiscard]] Interval after(Op op, double y, double a, double b, double unit) const;
  /// After conversion to `type`. `middle` is only saturated, not rounded.
  [[nodiscard]] Interval stored(Type type, bool saturate) const;
};

/// `value` as it would be read back from `type`.
double rounded_to(Type type, double value);

/// The most that rounding to `type` moves a number of this size.
double half_spacing(Type type, double value);

}  // namespace tilemul::verify
