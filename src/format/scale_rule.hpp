// How a block's extremes give its scale and zero point.
#pragma once

#include <cstddef>

#include "format/traits.hpp"

namespace tilemul {

/// A code is convert(x / divisor + zero_point).
struct BlockScale {
  float divisor;
  float zero_point;
  /// Whether the values and the stored scale all are.
  bool finite;
};

struct ScaleRule {
  /// With f32, the scale is simply the block's largest magnitude.
  Type codes;
  /// e8m0 follows the rule of the MX formats, and e4m3 that of NVFP4.
  Type scale;
  float global_scale = 1;
  /// No finite value may overflow this type when it is computed again from its code.
  Type ceiling = Type::f32;

  [[nodiscard]] bool has_zero_points() const {
    return traits(codes).kind == Kind::unsigned_integer;
  }

  /// `low` is at most 0 and `high` at least 0, or else a NaN.
  BlockScale write_scale(float low, float high, std::byte* target) const;

 private:
  /// Lowers the stored scale until the codes of both extremes have finite values.
  void stay_below_ceiling(float low, float high, std::byte* target, BlockScale& found) const;
};

}  // namespace tilemul
