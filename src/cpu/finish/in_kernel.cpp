// Deciding what the micro-kernels can finish, and describing it to them.
#include "cpu/finish/in_kernel.hpp"

#include <limits>
#include <new>

#include "cpu/stage/dequantize.hpp"

namespace tilemul::cpu {
namespace {

/// Of row factors, column factors and the bias, which is also the spare one for the first two.
constexpr Index buffer_count = 3;

bool reads_bias_in_place(const Problem& problem) {
  const Tensor& bias = problem.bias;
  return bias.type == (bias_joins_sum(problem) ? Type::i32 : problem.accumulator) &&
         bias.layout == Layout::strided && (bias.column_stride == 0 || bias.rows_contiguous());
}

bool bias_is_one_row(const Problem& problem) {
  return problem.m == 1 || problem.bias.row_stride == 0;
}

}  // namespace

bool has_simple_steps(const Problem& problem) {
  if (!problem.has_attributes) return true;
  const Attributes& more = problem.attributes;
  const Type out = problem.c.type;
  if (more.step_count > 1 || more.out_scale.is_tensor() || more.out_zero_point.is_tensor() ||
      (more.bias_joins_sum && problem.k == 0)) {
    return false;
  }
  // Through f32, an exact sum would be rounded twice on its way to f64 or a 16-bit float.
  if (more.stays_exact)
    return problem.beta == 0 && !more.out_zero_point && out != Type::f64 && size_of(out) != 2;
  return std::ranges::all_of(more.steps(), [](const Step& step) {
    return step.op == Op::clip || (step.op == Op::relu && step.alpha == 0);
  });
}

bool finishes_in_kernel(const Problem& problem) {
  const bool has_bias_vector = problem.bias.layout == Layout::strided && !bias_joins_sum(problem) &&
                               (bias_is_one_row(problem) || problem.bias.column_stride == 0);
  return problem.c.rows_contiguous() &&
         (problem.beta == 0 || problem.c.type == problem.accumulator) &&
         (reads_bias_in_place(problem) || has_bias_vector) && has_simple_steps(problem);
}

Index KernelFinish::scratch_bytes(const Problem& problem, Index side) {
  if (!has_factors(problem) && reads_bias_in_place(problem)) return 0;
  return buffer_count * spread_stride(side * size_of(problem.accumulator));
}

void KernelFinish::describe() {
  new (&finish_) Finish;
  buffer_bytes_ /= buffer_count;
  converts_bias_ = !reads_bias_in_place(problem_);
  finish_.alpha = problem_.alpha;
  finish_.beta = problem_.beta;
  if (converts_bias_) {
    finish_.bias_varies_by_column = bias_is_one_row(problem_);
    finish_.bias_row_stride = bias_is_one_row(problem_) ? 0 : passes_.element();
  } else {
    finish_.bias_varies_by_column = problem_.bias.column_stride != 0;
    finish_.bias_row_stride = problem_.bias.row_stride;
  }
  finish_.stays_i32 =
      problem_.has_attributes && problem_.attributes.stays_exact && problem_.c.type == Type::i32;
  if (problem_.c.type != passes_.type && !finish_.stays_i32)
    finish_.encode = passes_.encoder(encoding_of(problem_.c.type));
  if (!problem_.has_attributes) return;

  const Attributes& more = problem_.attributes;
  if (has_factors(problem_)) finish_.row_factors = buffer(0);
  finish_.saturates = more.saturate;
  finish_.bias_joins_sum = more.bias_joins_sum;
  for (const Step& step : more.steps()) {
    finish_.clamps = true;
    finish_.lowest = step.alpha;
    finish_.highest = step.op == Op::clip ? step.beta : std::numeric_limits<double>::infinity();
  }
  finish_.requantizes = more.out_scale || more.out_zero_point;
  if (more.out_scale) finish_.out_scale = more.out_scale.number;
  if (more.out_zero_point) finish_.out_zero_point = more.out_zero_point.number;
}

void KernelFinish::convert_vectors(const Pointers& item, Range rows, Range columns) {
  if (finish_.row_factors != nullptr) {
    stage_factors(passes_, problem_, item, Role::a, rows, buffer(0), buffer(2));
    stage_factors(passes_, problem_, item, Role::b, columns, buffer(1), buffer(2));
  }
  if (!converts_bias_) return;
  const Blocks bias{source_of(item.bias, problem_.bias)};
  const bool by_column = finish_.bias_varies_by_column;
  bias_ = stage_block_rows(passes_, by_column ? bias : bias.transposed(), {0, 1},
                           by_column ? columns : rows, {buffer(2), 0})
              .data;
}

}  // namespace tilemul::cpu
