// A problem's sums: the types that they are kept in, and the epilogue that takes them to C.
#pragma once

#include "cpu/kernels/kernel.hpp"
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

inline bool bias_joins_sum(const Problem& problem) {
  return problem.has_attributes && problem.attributes.bias_joins_sum;
}

inline bool has_factors(const Problem& problem) {
  return problem.has_attributes &&
         (problem.scales_late(problem.attributes.a) || problem.scales_late(problem.attributes.b));
}

/// Whether there is more to it than alpha, the bias and beta.
inline bool attributes_reach_epilogue(const Problem& problem) {
  const Attributes& more = problem.attributes;
  return problem.has_attributes &&
         (has_factors(problem) || more.step_count > 0 || more.out_scale || more.out_zero_point);
}

inline bool has_epilogue_steps(const Problem& problem) {
  return problem.alpha != 1 || problem.has_bias || problem.beta != 0;
}

/// Whether there is nothing to do to the sums but move them.
inline bool sums_are_final(const Problem& problem) {
  return problem.c.type == type_of_sums(problem) && !has_epilogue_steps(problem) &&
         !attributes_reach_epilogue(problem);
}

/// Writes the factors of operand `role` for `range` of the axis that it shares with C. Both buffers
/// need a vector to spare.
void stage_factors(const Passes& passes, const Problem& problem, const Pointers& item, Role role,
                   Range range, std::byte* target, std::byte* spare);

/// Applies the epilogue to `sums`, which it may overwrite, and writes that block of C in any type
/// and layout. Exact sums may come as f32.
void finish_block(const Passes& passes, const Problem& problem, const Pointers& item,
                  const Sums& sums, Range rows, Range columns);

/// Whether so many sums stay in L1 while they are turned, and need not go a few columns at a time.
inline bool is_moved_at_once(Index rows, Index columns) {
  return real(rows) * real(columns) <= 6144;
}

/// Writes sums as they are. False if C's layout needs the general way.
bool move_sums(const Passes& mover, Rows sums, std::byte* first, const MatrixLayout& c, Index rows,
               Index columns);

}  // namespace tilemul::cpu
