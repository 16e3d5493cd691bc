// How a block's extremes give its scale and zero point.
#include "format/scale_rule.hpp"

#include <algorithm>
#include <cmath>

#include "format/scalar.hpp"

namespace tilemul {
namespace {

/// The least scale that keeps the extremes within the codes' range.
float fitting_scale(Type codes, float low, float high) {
  const Traits& format = traits(codes);
  const auto largest = static_cast<float>(format.largest);
  if (low == 0 && high == 0) return 1;
  if (format.kind == Kind::unsigned_integer) {
    return static_cast<float>((double{high} - low) / format.largest);
  }
  // One code in sixteen is too many to leave unused.
  const float lowest = codes == Type::i4 ? static_cast<float>(format.lowest()) : -largest;
  return std::max(high / largest, low / lowest);
}

}  // namespace

BlockScale ScaleRule::write_scale(float low, float high, std::byte* target) const {
  if (!std::isfinite(low) || !std::isfinite(high)) {
    store_element(scale, target, NAN);
    return {1, 0, false};
  }
  const float magnitude = std::max(high, -low);
  const Traits& format = traits(scale);
  if (codes == Type::f32) {
    store_element(scale, target, magnitude);
  } else if (scale == Type::e8m0) {
    const int least = -format.bias();
    const int exponent =
        magnitude == 0 ? least : std::ilogb(magnitude) - std::ilogb(traits(codes).largest);
    store_element(scale, target, std::ldexp(1, std::max(exponent, least)));
  } else if (scale == Type::e4m3) {
    const float wanted = magnitude / static_cast<float>(traits(codes).largest) / global_scale;
    store_element(scale, target, std::min<double>(wanted, format.largest));
  } else {
    const float wanted = fitting_scale(codes, low, high);
    store_element(scale, target, wanted);
    // A 16-bit scale is rounded up, so that no value is clipped and none is divided by zero.
    if (scale != Type::f32 && load_element(scale, target) < wanted) {
      store_element(scale, target, decode(scale, encode(scale, wanted) + 1));
    }
  }
  const float stored = static_cast<float>(load_element(scale, target)) * global_scale;
  // Whatever the codes of a scale of zero are, they mean zero.
  const float divisor = stored == 0 ? 1 : stored;
  BlockScale found{divisor, has_zero_points() ? std::nearbyint(-low / divisor) : 0,
                   std::isfinite(stored)};
  // The MX formats' scales round down, and NVFP4's global scale sees to its own range.
  if (magnitude > traits(ceiling).largest / 4 && found.finite && codes != Type::f32 &&
      is_wide_float(scale)) {
    stay_below_ceiling(low, high, target, found);
  }
  return found;
}

void ScaleRule::stay_below_ceiling(float low, float high, std::byte* target,
                                   BlockScale& found) const {
  const auto steps_to = [&](float value) {
    const float code = (value / found.divisor) + found.zero_point;
    const double clamped = std::clamp<double>(code, traits(codes).lowest(), traits(codes).largest);
    return std::fabs(static_cast<float>(decode(codes, encode(codes, clamped))) - found.zero_point);
  };
  const auto rounded_to = [](Type type, float value) {
    double stored = 0;
    store_element(type, &stored, value);
    return static_cast<float>(load_element(type, &stored));
  };
  // A lower scale can move an extreme to the next code, so this may take several rounds.
  for (;;) {
    const float steps = std::max(steps_to(low), steps_to(high));
    if (std::isfinite(rounded_to(ceiling, steps * found.divisor))) return;
    const double most = traits(ceiling).largest / steps;
    found.divisor = rounded_to(scale, static_cast<float>(most));
    if (found.divisor > most) {
      found.divisor = scale == Type::f32
                          ? std::nextafter(found.divisor, 0.0F)
                          : static_cast<float>(decode(scale, encode(scale, found.divisor) - 1));
    }
    store_element(scale, target, found.divisor);
  }
}

}  // namespace tilemul
