// The epilogue: from finished sums to the output.
#pragma once

#include "cpu/kernel.hpp"
#include "problem/problem.hpp"

namespace tilemul::cpu {

/// Whether the kernels can apply the whole epilogue and store to C themselves.
inline bool stores_directly(const Problem& problem) {
  const Tensor& bias = problem.bias;
  return problem.c.type == problem.accumulator && problem.c.rows_contiguous() &&
         bias.type == problem.accumulator && (bias.column_stride == 0 || bias.rows_contiguous());
}

inline bool has_epilogue_steps(const Problem& problem) {
  return problem.alpha != 1 || problem.has_bias || problem.beta != 0;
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
void finish_block(const KernelSet& set, const Problem& problem, const Pointers& item, Rows sums,
                  Range rows, Range columns);

}  // namespace tilemul::cpu
