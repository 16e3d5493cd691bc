// How a block's extremes give its scale and zero point.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstring>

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

  [[nodiscard]] bool has_zero_points() const {
    return traits(codes).kind == Kind::unsigned_integer;
  }

  /// `low` is at most 0 and `high` at least 0, or else a NaN.
  BlockScale write_scale(float low, float high, std::byte* target) const {
    // Activations take this path for every block of every product.
    if (scale == Type::f32 && codes == Type::i8) {
      const float largest = std::isnan(low) || -low > high ? -low : high;
      const float divisor = largest == 0 ? 1 : largest / 127;
      std::memcpy(target, &divisor, sizeof divisor);
      return {divisor, 0, std::isfinite(divisor)};
    }
    return write_any_scale(low, high, target);
  }

 private:
  BlockScale write_any_scale(float low, float high, std::byte* target) const;
};

}  // namespace tilemul
