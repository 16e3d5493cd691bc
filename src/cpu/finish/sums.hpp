// The types in which a problem's sums are kept, and how they are added up.
#pragma once

#include "cpu/kernels/passes.hpp"
#include "problem/problem.hpp"

namespace tilemul::cpu {

struct Sums {
  Rows rows;
  Type type;
};

/// Of the sum of at most one span.
inline Type type_of_sums(const Problem& problem) {
  return problem.summation == Summation::exact ? Type::i32 : problem.accumulator;
}

/// Exact sums have no order to keep, only a size: with both zero points taken out, a product
/// reaches 383 * 383, and a whole span of those would overflow i32.
inline Index span_depth_of(const Problem& problem) {
  const bool halved = problem.summation == Summation::exact && problem.attributes.a.zero_point &&
                      problem.attributes.b.zero_point;
  return halved ? span_depth / 2 : span_depth;
}

/// Of the sum of all spans. f64 holds integers exactly, and has the vector instructions for it.
inline Type type_of_totals(const Problem& problem) {
  const bool wide = problem.summation == Summation::exact && problem.k > span_depth_of(problem);
  return wide ? Type::f64 : type_of_sums(problem);
}

/// Adds sums of a span to those of type `target`. Its `bytes` are those of the former.
inline AddPartials adder_into(const Passes& passes, const Problem& problem, Type target) {
  if (problem.summation != Summation::exact) return passes.add_partials;
  return (target == Type::f64 ? passes.f64 : passes.f32)->add_integer_partials;
}

}  // namespace tilemul::cpu
