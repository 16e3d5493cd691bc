// The epilogue: from finished sums to the output.
#pragma once

#include "cpu/finish/sums.hpp"
#include "cpu/kernels/kernel.hpp"
#include "problem/problem.hpp"

namespace tilemul::cpu {

/// Whether there is more to it than alpha, the bias and beta.
inline bool attributes_reach_epilogue(const Problem& problem) {
  if (!problem.has_attributes) return false;
  const Attributes& more = problem.attributes;
  return problem.scales_late(more.a) || problem.scales_late(more.b) || more.step_count > 0 ||
         more.out_scale || more.out_zero_point;
}

/// Whether the kernels can apply the whole epilogue and store to C themselves.
inline bool stores_directly(const Problem& problem) {
  const Tensor& bias = problem.bias;
  return problem.summation == Summation::floats && !attributes_reach_epilogue(problem) &&
         problem.c.type == problem.accumulator && problem.c.rows_contiguous() &&
         bias.type == problem.accumulator && bias.layout == Layout::strided &&
         (bias.column_stride == 0 || bias.rows_contiguous());
}

inline bool has_epilogue_steps(const Problem& problem) {
  return problem.alpha != 1 || problem.has_bias || problem.beta != 0;
}

/// Whether there is nothing to do to the sums but move them.
inline bool sums_are_final(const Problem& problem) {
  return problem.c.type == type_of_sums(problem) && !has_epilogue_steps(problem) &&
         !attributes_reach_epilogue(problem);
}

/// Whether the panel kernels can write them to C themselves.
inline bool sums_are_output(const Problem& problem) {
  return problem.c.rows_contiguous() && sums_are_final(problem);
}

/// The kernels' epilogue for the block at `row` and `column` of one product.
inline Finish direct_finish(const Problem& problem, const Pointers& item, Index row, Index column) {
  return {.alpha = problem.alpha,
          .beta = problem.beta,
          .bias = problem.has_bias ? item.bias + problem.bias.offset(row, column) : nullptr,
          .bias_row_stride = problem.bias.row_stride,
          .bias_varies_by_column = problem.bias.column_stride != 0};
}

/// Applies the epilogue to `sums`, which it may overwrite, and writes that block of C in any type
/// and layout.
void finish_block(const Passes& passes, const Problem& problem, const Pointers& item, Sums sums,
                  Range rows, Range columns);

}  // namespace tilemul::cpu
