// The epilogue: from finished sums to the output.
#pragma once

#include "cpu/finish/sums.hpp"
#include "cpu/kernels/kernel.hpp"
#include "problem/problem.hpp"

namespace tilemul::cpu {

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
void finish_block(const Passes& passes, const Problem& problem, const Pointers& item, Sums sums,
                  Range rows, Range columns);

}  // namespace tilemul::cpu
