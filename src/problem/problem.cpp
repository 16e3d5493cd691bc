// Turns views and options into a `Problem`, with a stride for every axis of every tensor.
#include "problem/problem.hpp"

#include <utility>

#include "base/text.hpp"
#include "problem/axes.hpp"
#include "problem/batch.hpp"
#include "problem/describe_attributes.hpp"
#include "problem/overlap.hpp"
#include "problem/shapes.hpp"

namespace tilemul {
namespace {

void mark_absent(Tensor& tensor, Type type) {
  tensor.type = type;
  tensor.layout = Layout::strided;
  tensor.row_stride = tensor.column_stride = 0;
  tensor.extent = {};
}

[[gnu::always_inline]] inline void describe_matrices(Problem& problem, const Axes& a, const Axes& b,
                                                     const Axes& c) {
  const Index m = problem.m = a.rows();
  const Index n = problem.n = b.columns();
  const Index k = problem.k = a.columns();
  a.describe(problem.a, m, k);
  b.describe(problem.b, k, n);
  c.describe(problem.c, m, n);
  if (k == 0) {
    mark_absent(problem.a, problem.a.type);
    mark_absent(problem.b, problem.b.type);
  }
}

[[noreturn]] void refuse_self_overlap(const ConstView& c) {
  fail("c overlaps itself: shape ", c.shape(), " with byte strides ", c.byte_strides(),
       "; give each element of the output its own address");
}

[[gnu::noinline]] void describe_tensors(Problem& problem, const ConstView& a_view,
                                        const ConstView& b_view, const ConstView& c_view,
                                        const Options& options, Context context) {
  const bool has_rows = a_view.rank() > 1;
  const bool has_columns = b_view.rank() > 1;
  const Axes a(a_view, has_rows, true);
  const Axes b(b_view, true, has_columns);
  const Axes c(c_view, has_rows, has_columns);
  const Axes bias(options.bias ? *options.bias : c_view, has_rows, has_columns);
  describe_matrices(problem, a, b, c);
  if (options.bias) {
    require_plain_addend(*options.bias, c_view.shape(), [] { return "bias"; });
    bias.describe(problem.bias, problem.m, problem.n);
  }
  if (problem.has_attributes)
    describe_attributes(problem, a_view, b_view, c_view, options, context);
  // Groups share one C on purpose.
  if (context.grouped && !problem.empty() && output_overlaps_itself(problem)) {
    refuse_self_overlap(c_view);
  }
  if (c.batch_rank() == 0) return;

  const bool reads_operands = problem.k > 0;
  problem.batch_rank = c.batch_rank();
  for (int axis = 0; axis < c.batch_rank(); ++axis) {
    problem.batch *= c.batch_size(axis);
    problem.batch_axes[static_cast<std::size_t>(axis)] = {
        c.batch_size(axis),
        {.a = reads_operands ? a.batch_stride(axis) : 0,
         .b = reads_operands ? b.batch_stride(axis) : 0,
         .c = c.batch_stride(axis),
         .bias = problem.has_bias ? bias.batch_stride(axis) : 0}};
  }
  if (problem.empty() || context.grouped) return;
  merge_batch_axes(problem);
  for (int operand = 0; operand < 2; ++operand) {
    fold_batch_into_rows(problem);
    problem.transpose();
  }
}

/// Without branches, which a tiny product notices.
bool has_any_attribute(const ConstView& a, const ConstView& b, const ConstView& c,
                       const Options& options) {
  const auto unusual = [](const ConstView& view) {
    return int{!is_wide_float(view.type())} | int{is_fractal(view.layout())} |
           int{is_paired(view.layout())};
  };
  return (unusual(a) | unusual(b) | unusual(c) | int{a.is_quantized()} | int{b.is_quantized()} |
          int{!options.post_ops.empty()} | int{bool{options.out_scale}} |
          int{bool{options.out_zero_point}}) != 0;
}

[[gnu::noinline]] void transpose_attributes(Attributes& attributes) {
  std::swap(attributes.a, attributes.b);
  for (AttributeTensor& attribute : attributes.tensors()) {
    static_cast<MatrixLayout&>(attribute) = attribute.transposed();
    std::swap(attribute.block_rows, attribute.block_columns);
    if (attribute.role != Role::c) attribute.role = attribute.role == Role::a ? Role::b : Role::a;
  }
}

}  // namespace

void Problem::transpose() {
  transposed = !transposed;
  std::swap(m, n);
  std::swap(a, b);
  for (Tensor* tensor : {&a, &b, &c, &bias}) *tensor = {tensor->transposed(), tensor->extent};
  for (int axis = 0; axis < batch_rank; ++axis) {
    Offsets& strides = batch_axes[static_cast<std::size_t>(axis)].strides;
    std::swap(strides.a, strides.b);
  }
  if (has_attributes) transpose_attributes(attributes);
}

Problem describe(const ConstView& a, const ConstView& b, const View& c, const Options& options,
                 Context context) {
  require_result_shape(a.shape(), b.shape(), c.shape());
  if (options.precision != Precision::full) validate_option(options.precision);

  Problem problem;
  problem.alpha = options.alpha;
  problem.beta = options.beta;
  problem.has_bias = options.bias.has_value();
  problem.transposed = false;
  problem.has_attributes = has_any_attribute(a, b, c, options) || context.grouped;
  problem.precision = options.precision;
  problem.summation = Summation::floats;
  problem.accumulator = accumulator_of(a.type(), b.type());
  problem.batch = 1;
  problem.batch_rank = 0;
  mark_absent(problem.bias, problem.accumulator);
  if (a.rank() == 2 && b.rank() == 2 && !options.bias && !problem.has_attributes) {
    // With constant ranks this compiles to a few moves, which a tiny product notices.
    describe_matrices(problem, {a, 2, true, true}, {b, 2, true, true}, {c, 2, true, true});
  } else {
    describe_tensors(problem, a, b, c, options, context);
  }
  if (!problem.empty() && !context.grouped && output_overlaps_itself(problem)) {
    refuse_self_overlap(c);
  }
  return problem;
}

}  // namespace tilemul
