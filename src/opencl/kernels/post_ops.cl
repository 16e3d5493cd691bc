// The post-ops, as format/post_op_math.hpp defines them.
#include "opencl/kernels/elementary.cl"

/// The values of `tilemul::Op`.
enum {
#define TILEMUL_POST_OP(name, kind, numbers, alpha, beta) op_##name,
#include "format/post_op_list.inc"
#undef TILEMUL_POST_OP
};

TILE_INLINE Floats product_or_zero(Floats x, Floats factor) {
  return factor == ZERO ? ZERO : x * factor;
}

TILE_INLINE Floats hardsigmoid(Floats x, Floats a, Floats b) {
  return at_most(at_least(fma(a, x, b), ZERO), ONE);
}

TILE_INLINE Floats mish(Floats x) {
  const Floats e = own_exp(at_most(x, 40), ZERO);
  const Floats n = fma(e, e, e + e);
  return product_or_zero(x, n / (n + 2));
}

/// The constants are 0.044715 and 1 times 2 sqrt(2 / pi).
TILE_INLINE Floats gelu_tanh(Floats x) {
  return times_logistic(
      x, x * fma(x * x, (Floats)REAL(0.07135481627260025), (Floats)REAL(1.5957691216057308)));
}

TILE_INLINE Floats soft_relu(Floats x, Floats a) {
  const Floats scaled = a * x;
  return (scaled > ZERO ? x : ZERO) + own_log1p(own_exp(-fabs(scaled), ZERO)) / a;
}

TILE_INLINE Floats signed_power(Floats x, Floats y) {
  const Floats magnitude = own_power(fabs(x), y);
  const Floats halved = y * REAL(0.5);
  const Floats by_parity = rint(halved) == halved ? magnitude : copysign(magnitude, x);
  const Floats root = x < ZERO && x > (Floats)-INFINITY ? (Floats)NAN : magnitude;
  return y == ZERO ? ONE : rint(y) == y ? by_parity : root;
}

TILE_INLINE Floats apply_post_op(int op, Floats x, Floats y, Floats a, Floats b) {
  // clang-format off
  switch (op) {
    case op_abs: return fabs(x);
    case op_exp: return own_exp(x, ZERO);
    case op_log: return own_log(x);
    case op_sqrt: return sqrt(x);
    case op_square: return x * x;
    case op_tanh: return own_tanh(x);
    case op_logistic: return times_logistic(ONE, x);
    case op_round: return rint(x);
    case op_mish: return mish(x);
    case op_silu: return times_logistic(x, x);
    case op_gelu: return own_gelu(x);
    case op_gelu_tanh: return gelu_tanh(x);
    case op_relu: return x < ZERO ? product_or_zero(x, a) : x;
    case op_elu: return x > ZERO ? x : a * own_expm1(-fabs(x));
    case op_linear: return fma(a, x, b);
    case op_pow: return a * signed_power(x, b);
    case op_clip: return at_most(at_least(x, a), b);
    case op_swish: return times_logistic(x, product_or_zero(x, a));
    case op_hardsigmoid: return hardsigmoid(x, a, b);
    case op_hardswish: return product_or_zero(x, hardsigmoid(x, a, b));
    case op_soft_relu: return soft_relu(x, a);
    case op_prelu: return x < ZERO ? x * y : x;
    case op_add: return x + y;
    case op_sub: return x - y;
    case op_mul: return x * y;
    case op_div: return x / y;
    case op_min: return y != y ? y : at_most(x, y);
    case op_max: return y != y ? y : at_least(x, y);
    case op_ge: return x >= y ? ONE : ZERO;
    case op_gt: return x > y ? ONE : ZERO;
    case op_le: return x <= y ? ONE : ZERO;
    case op_lt: return x < y ? ONE : ZERO;
    case op_eq: return x == y ? ONE : ZERO;
    case op_ne: return x != y ? ONE : ZERO;
    case op_select: return a != ZERO ? x : y;
    default: return fma(a, y - b, x);
  }
  // clang-format on
}
