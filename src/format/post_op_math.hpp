// What each post-op computes, rounding by rounding. Like `elementary.hpp`, it holds only templates.
#pragma once

#include "format/elementary.hpp"
#include "format/post_op_traits.hpp"

namespace tilemul {

template <class Simd>
class PostOpMath {
 public:
  using Vector = typename Simd::Vector;

  /// `x` is the running value, `y` the operand, and `a` and `b` the post-op's numbers. For `select`
  /// `a` is the condition, and for `sum` `y` is the old C.
  template <Op Of>
  TILEMUL_ANYWHERE static Vector apply(Vector x, Vector y, Vector a, Vector b) {
    if constexpr (op_kind<Of> == OpKind::none) {
      return without_numbers<Of>(x);
    } else if constexpr (op_kind<Of> == OpKind::numbers) {
      return with_numbers<Of>(x, a, b);
    } else if constexpr (op_kind<Of> == OpKind::arithmetic) {
      return with_operand<Of>(x, y);
    } else if constexpr (op_kind<Of> == OpKind::comparison) {
      return holds<Of>(x, y) ? constant(1) : Vector{};
    } else if constexpr (Of == Op::select) {
      return a != Vector{} ? x : y;
    } else {
      return Math::fma(a, y - b, x);
    }
  }

 private:
  using Math = Elementary<Simd>;

  TILEMUL_ANYWHERE static Vector constant(double value) { return Math::constant(value); }

  template <Op Of>
  TILEMUL_ANYWHERE static Vector without_numbers(Vector x) {
    if constexpr (Of == Op::abs) return Math::abs(x);
    if constexpr (Of == Op::exp) return Math::exp(x);
    if constexpr (Of == Op::log) return Math::log(x);
    if constexpr (Of == Op::sqrt) return Simd::sqrt(x);
    if constexpr (Of == Op::square) return x * x;
    if constexpr (Of == Op::tanh) return Math::tanh(x);
    if constexpr (Of == Op::logistic) return Math::times_logistic(constant(1), x);
    if constexpr (Of == Op::round) return Math::round(x);
    if constexpr (Of == Op::mish) return mish(x);
    if constexpr (Of == Op::silu) return Math::times_logistic(x, x);
    if constexpr (Of == Op::gelu) return Math::gelu(x);
    if constexpr (Of == Op::gelu_tanh) return gelu_tanh(x);
  }

  template <Op Of>
  TILEMUL_ANYWHERE static Vector with_numbers(Vector x, Vector a, Vector b) {
    // With a slope of zero, minus infinity gives zero and not NaN.
    if constexpr (Of == Op::relu) return x < Vector{} ? product_or_zero(x, a) : x;
    if constexpr (Of == Op::elu) return x > Vector{} ? x : a * Math::expm1(-Math::abs(x));
    if constexpr (Of == Op::linear) return Math::fma(a, x, b);
    if constexpr (Of == Op::pow) return a * pow(x, b);
    if constexpr (Of == Op::clip) return Math::at_most(Math::at_least(x, a), b);
    if constexpr (Of == Op::swish) return Math::times_logistic(x, product_or_zero(x, a));
    if constexpr (Of == Op::hardsigmoid) return hardsigmoid(x, a, b);
    if constexpr (Of == Op::hardswish) return product_or_zero(x, hardsigmoid(x, a, b));
    if constexpr (Of == Op::soft_relu) return soft_relu(x, a);
  }

  template <Op Of>
  TILEMUL_ANYWHERE static Vector with_operand(Vector x, Vector y) {
    if constexpr (Of == Op::prelu) return x < Vector{} ? x * y : x;
    if constexpr (Of == Op::add) return x + y;
    if constexpr (Of == Op::sub) return x - y;
    if constexpr (Of == Op::mul) return x * y;
    if constexpr (Of == Op::div) return x / y;
    if constexpr (Of == Op::min) return Math::is_nan(y) ? y : Math::at_most(x, y);
    if constexpr (Of == Op::max) return Math::is_nan(y) ? y : Math::at_least(x, y);
  }

  template <Op Of>
  TILEMUL_ANYWHERE static auto holds(Vector x, Vector y) {
    if constexpr (Of == Op::ge) return x >= y;
    if constexpr (Of == Op::gt) return x > y;
    if constexpr (Of == Op::le) return x <= y;
    if constexpr (Of == Op::lt) return x < y;
    if constexpr (Of == Op::eq) return x == y;
    if constexpr (Of == Op::ne) return x != y;
  }

  TILEMUL_ANYWHERE static Vector product_or_zero(Vector x, Vector factor) {
    return factor == Vector{} ? Vector{} : x * factor;
  }

  TILEMUL_ANYWHERE static Vector hardsigmoid(Vector x, Vector a, Vector b) {
    return Math::at_most(Math::at_least(Math::fma(a, x, b), Vector{}), constant(1));
  }

  /// tanh(ln(1 + e)) is n / (n + 2) with n = e (e + 2), and is 1 long before e overflows.
  TILEMUL_ANYWHERE static Vector mish(Vector x) {
    const Vector e = Math::exp(Math::at_most(x, constant(40)));
    const Vector n = Math::fma(e, e, e + e);
    return product_or_zero(x, n / (n + constant(2)));
  }

  /// (1 + tanh(u)) / 2 is logistic(2u), and u = sqrt(2 / pi) (x + 0.044715 x^3).
  TILEMUL_ANYWHERE static Vector gelu_tanh(Vector x) {
    constexpr double slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    return Math::times_logistic(x,
                                x * Math::fma(x * x, constant(0.044715 * slope), constant(slope)));
  }

  TILEMUL_ANYWHERE static Vector soft_relu(Vector x, Vector a) {
    const Vector scaled = a * x;
    return (scaled > Vector{} ? x : Vector{}) + (Math::log1p(Math::exp(-Math::abs(scaled))) / a);
  }

  /// As C's `pow`, for a finite `y`.
  TILEMUL_ANYWHERE static Vector pow(Vector x, Vector y) {
    const Vector magnitude = Math::power(Math::abs(x), y);
    const Vector half = y * constant(0.5);
    const Vector by_parity = Math::round(half) == half ? magnitude : Math::with_sign(magnitude, x);
    const auto has_no_root = (x < Vector{}) & (x >= Simd::splat(Math::Limits::lowest()));
    const Vector root = has_no_root ? Simd::splat(Math::Limits::quiet_NaN()) : magnitude;
    const Vector result = Math::round(y) == y ? by_parity : root;
    return y == Vector{} ? constant(1) : result;
  }
};

}  // namespace tilemul
