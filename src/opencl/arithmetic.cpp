// Choosing between DPAS and vector code.
#include "opencl/arithmetic.hpp"

namespace tilemul::opencl {
namespace {

std::optional<std::array<Type, 2>> systolic_types(const Problem& problem, Determinism determinism) {
  const Scaling& a = problem.a_scaling();
  const Scaling& b = problem.b_scaling();
  if (problem.summation == Summation::exact) {
    // Line sums cannot take out zero points that vary along K.
    if (a.zero_point_varies || b.zero_point_varies) return std::nullopt;
    const auto byte = [](Type type) { return type == Type::u8 ? Type::u8 : Type::i8; };
    return std::array{byte(problem.a.type), byte(problem.b.type)};
  }
  if (a.scale_varies || b.scale_varies || determinism == Determinism::portable) return std::nullopt;
  // Both hold every narrow code, but a code less its zero point may have one bit more than bf16.
  for (const Type half : {Type::bf16, Type::f16}) {
    const auto fits = [&](Type type, const Scaling& scaling) {
      return scaling.zero_point ? traits(type).is_integer() && half == Type::f16
                                : type == half || is_narrow(type);
    };
    if (fits(problem.a.type, a) && fits(problem.b.type, b)) return std::array{half, half};
  }
  return std::nullopt;
}

void require_portable(const Problem& problem, const DeviceTraits& target) {
  const char* reason = nullptr;
  if (!target.is_ieee) reason = "it lacks f32 subnormals, or exact FMA, division or roots";
  // f32 holds the sum of any 64 products of differences, and of any 256 products of codes.
  const Scaling& a = problem.a_scaling();
  const Scaling& b = problem.b_scaling();
  const auto is_shallow = [](const Scaling& scaling) {
    return scaling.group() != 0 && scaling.group() <= 64;
  };
  if (problem.summation == Summation::scaled_blocks && (a.zero_point || b.zero_point) &&
      !is_shallow(a) && !is_shallow(b))
    reason = "f32 may round the sum of a group of over 64 integers with zero points";
  if (reason != nullptr) {
    fail("determinism is portable, which opencl:", target.index, " cannot give, since ", reason,
         "; use invariant, or the cpu");
  }
}

}  // namespace

Arithmetic choose_arithmetic(const Problem& problem, Determinism determinism,
                             const DeviceTraits& target) {
  if (!target.has_f64 && (problem.accumulator == Type::f64 || problem.c.type == Type::f64)) {
    fail(problem.accumulator == Type::f64 ? "an operand" : "c",
         " is f64, which opencl:", target.index, " lacks; use f32, or another device");
  }
  if (determinism == Determinism::portable) require_portable(problem, target);
  Arithmetic arithmetic{problem.accumulator,
                        problem.summation == Summation::exact,
                        problem.summation == Summation::scaled_blocks,
                        target.sub_group != 0 ? systolic_types(problem, determinism) : std::nullopt,
                        chunk_depth,
                        span_depth};
  if (arithmetic.systolic) {
    arithmetic.chain_depth = span_depth;
  } else if (arithmetic.is_exact &&
             (problem.a_scaling().zero_point || problem.b_scaling().zero_point)) {
    // Differences reach 383, so these are the most that f32 and then i32 hold exactly.
    arithmetic.chain_depth = 64;
    arithmetic.span_depth = span_depth / 2;
  }
  return arithmetic;
}

}  // namespace tilemul::opencl
