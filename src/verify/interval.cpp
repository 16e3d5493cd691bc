// Interval arithmetic for the post-ops and the last conversion.
#include "verify/interval.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "format/post_op_traits.hpp"
#include "reference/epilogue.hpp"

namespace tilemul::verify {
namespace {

/// Apart from zero, where `op` turns or jumps.
double turning_point(Op op, double y, double a, double b) {
  switch (op) {
    // The roots of their derivatives.
    case Op::gelu:
      return -0.7517915246935645;
    case Op::gelu_tanh:
      return -0.7524614220710163;
    case Op::mish:
      return -1.1924312145154952;
    case Op::silu:
    case Op::swish:
      return -1.2784645427610738 / (op == Op::swish ? a : 1);
    case Op::hardswish:
      return -b / (2 * a);
    case Op::eq:
    case Op::ne:
      return y;
    default:
      return 0;
  }
}

/// The error of a sound implementation of `op`, in unit roundoffs, where it takes x to `value`.
double own_error(Op op, double x, double value, double y, double a, double b) {
  // Twice the 4 units in the last place that ours keep to.
  constexpr double elementary = 16;
  const double size = std::fabs(value);
  switch (op) {
    case Op::abs:
    case Op::round:
      return 0;
    case Op::add:
    case Op::sub:
      return size + std::fabs(y);
    case Op::sum:
      return size + (3 * std::fabs(a) * (std::fabs(y) + std::fabs(b)));
    case Op::linear:
    case Op::hardsigmoid:
      return size + (2 * std::fabs(a * x)) + std::fabs(b);
    // These are often computed as a difference, such as 1 + erf(x) or e^x - 1.
    case Op::gelu:
    case Op::gelu_tanh:
    case Op::mish:
    case Op::silu:
    case Op::swish:
    case Op::hardswish:
      return elementary * std::max(size, std::fabs(x));
    case Op::elu:
      return elementary * (size + std::fabs(a));
    case Op::soft_relu:
      return elementary * (size + std::fabs(1 / a));
    case Op::tanh:
    case Op::logistic:
      return elementary;
    case Op::exp:
    case Op::log:
    case Op::pow:
      return elementary * size;
    default:
      // One rounding, and one of its constant. A comparison gives 0 or 1.
      return op_table[static_cast<std::size_t>(op)].kind == OpKind::comparison ? 0 : 2 * size;
  }
}

void include(Interval& interval, double value, double radius) {
  if (std::isnan(value)) {
    interval.may_be_nan = true;
    return;
  }
  if (!std::isfinite(value) || !std::isfinite(radius)) radius = 0;
  interval.low = std::min(interval.low, value - radius);
  interval.high = std::max(interval.high, value + radius);
}

}  // namespace

double rounded_to(Type type, double value) {
  double bytes = 0;
  store_element(type, &bytes, value);
  return load_element(type, &bytes);
}

double half_spacing(Type type, double value) {
  const Traits& format = traits(type);
  if (format.is_integer()) return 0.5;
  // hif8 tapers, so its spacing is whatever this value meets.
  if (format.kind == Kind::tapered)
    return std::max(std::fabs(rounded_to(type, value) - value), 0x1p-23);
  const int least = 1 - format.bias();
  const int exponent =
      value == 0 || !std::isfinite(value) ? least : std::max(std::ilogb(value), least);
  return std::max(std::ldexp(0.5, exponent - format.fraction_bits),
                  std::numeric_limits<double>::denorm_min());
}

Interval Interval::around(double middle, double radius) {
  if (std::isfinite(middle) && !std::isfinite(radius)) return {middle, -infinity, infinity, true};
  Interval result{middle, infinity, -infinity, false};
  include(result, middle, radius);
  return result;
}

bool Interval::holds(double value) const {
  return std::isnan(value) ? may_be_nan : value >= low && value <= high;
}

Interval Interval::after(Op op, double y, double a, double b, double unit) const {
  const auto apply = [&](double x) { return reference::apply_post_op(op, x, y, a, b); };
  Interval result{apply(middle), infinity, -infinity, false};
  const auto visit = [&](double x) {
    if (!holds(x)) return;
    const double value = apply(x);
    include(result, value, unit * own_error(op, x, value, y, a, b));
  };
  const double turn = turning_point(op, y, a, b);
  for (const double x : {low, high, 0.0, std::numeric_limits<double>::quiet_NaN()}) visit(x);
  if (turn != 0 && !std::isnan(turn)) visit(turn);
  // A negative power has a pole at zero.
  if (op == Op::pow && b < 0) visit(-0.0);
  return result;
}

Interval Interval::stored(Type type, bool saturate) const {
  const Traits& format = traits(type);
  const bool clamps = format.is_integer() || (saturate && is_float8(type));
  const auto clamped = [&](double value) {
    return clamps && !std::isnan(value) ? std::clamp(value, format.lowest(), format.largest)
                                        : value;
  };
  Interval result{clamped(middle), infinity, -infinity, false};
  if (may_be_nan) include(result, rounded_to(type, std::numeric_limits<double>::quiet_NaN()), 0);
  if (low > high) return result;
  for (const double end : {low, high}) {
    const double value = rounded_to(type, clamped(end));
    include(result, value, 0);
    // e4m3 overflows to NaN, beyond which the interval still reaches the largest value.
    const double largest = std::copysign(format.largest, end);
    if (std::isnan(value) && holds(largest)) include(result, largest, 0);
  }
  return result;
}

}  // namespace tilemul::verify
