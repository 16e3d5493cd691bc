// Turns views and options into a `Problem`: strides for every axis, and as few axes as possible.
#include "problem/problem.hpp"

#include <utility>

#include "base/text.hpp"
#include "problem/overlap.hpp"
#include "problem/shapes.hpp"

namespace tilemul {
namespace {

/// A view read as [..., rows, columns], of which either of the last two axes may be missing.
class Axes {
 public:
  Axes(const ConstView& view, bool has_rows, bool has_columns)
      : Axes(view, view.rank(), has_rows, has_columns) {}
  Axes(const ConstView& view, int rank, bool has_rows, bool has_columns)
      : view_(view),
        column_axis_(has_columns ? rank - 1 : -1),
        row_axis_(has_rows ? rank - 1 - int{has_columns} : -1),
        batch_rank_(rank - int{has_rows} - int{has_columns}) {}

  [[nodiscard]] Index rows() const { return size(row_axis_); }
  [[nodiscard]] Index columns() const { return size(column_axis_); }
  [[nodiscard]] int batch_rank() const { return batch_rank_; }
  [[nodiscard]] Index batch_size(int from_inner) const { return size(batch_axis(from_inner)); }
  [[nodiscard]] Index batch_stride(int from_inner) const { return stride(batch_axis(from_inner)); }

  /// The tensor, broadcast to `row_count` x `column_count`.
  [[gnu::always_inline]] void describe(Tensor& tensor, Index row_count, Index column_count) const {
    tensor.type = view_.type();
    tensor.layout = view_.layout();
    if (tensor.layout != Layout::strided) {
      describe_panels(tensor);
      return;
    }
    const Index element = size_of(tensor.type);
    tensor.row_stride = row_count == 1 ? element : stride(row_axis_);
    tensor.column_stride = column_count == 1 ? element : stride(column_axis_);
    tensor.extent = batch_extent(element);
    stretch(tensor.extent, row_count, tensor.row_stride);
    stretch(tensor.extent, column_count, tensor.column_stride);
  }

 private:
  [[nodiscard]] int batch_axis(int from_inner) const { return batch_rank_ - 1 - from_inner; }
  [[nodiscard]] Index size(int axis) const { return axis < 0 ? 1 : view_.shape()[axis]; }
  [[nodiscard]] Index stride(int axis) const {
    return size(axis) == 1 ? 0 : view_.byte_strides()[axis];
  }

  static void stretch(Range& bytes, Index count, Index step) {
    const Index reach = (count - 1) * step;
    bytes.begin += std::min<Index>(reach, 0);
    bytes.end += std::max<Index>(reach, 0);
  }

  /// The bytes covered when an item of `item_bytes` is repeated along the batch axes.
  [[nodiscard]] Range batch_extent(Index item_bytes) const {
    Range bytes{0, item_bytes};
    for (int axis = 0; axis < batch_rank_; ++axis) stretch(bytes, size(axis), stride(axis));
    return bytes;
  }

  [[gnu::always_inline]] void describe_panels(Tensor& tensor) const {
    const Dims& strides = view_.byte_strides();
    const int panel_axis = tensor.layout == Layout::column_panels ? column_axis_ : row_axis_;
    tensor.row_stride = strides[row_axis_];
    tensor.column_stride = strides[column_axis_];
    tensor.extent = batch_extent(ceil_div(size(panel_axis), panel_width) * strides[panel_axis]);
  }

  const ConstView& view_;
  int column_axis_;
  int row_axis_;
  int batch_rank_;
};

void mark_absent(Tensor& tensor, Type type) {
  tensor.type = type;
  tensor.layout = Layout::strided;
  tensor.row_stride = tensor.column_stride = 0;
  tensor.extent = {};
}

/// Adds the next outer axis, merging it with the last one where all tensors step evenly over both.
void add_batch_axis(Problem& problem, const BatchAxis& outer) {
  problem.batch *= outer.size;
  if (outer.size == 1) return;
  if (problem.batch_rank > 0) {
    BatchAxis& inner = problem.batch_axes[static_cast<std::size_t>(problem.batch_rank - 1)];
    const auto continues = [&](Index Offsets::* tensor) {
      return outer.strides.*tensor == inner.size * inner.strides.*tensor;
    };
    if (continues(&Offsets::a) && continues(&Offsets::b) && continues(&Offsets::c) &&
        continues(&Offsets::bias)) {
      inner.size *= outer.size;
      return;
    }
  }
  problem.batch_axes[static_cast<std::size_t>(problem.batch_rank++)] = outer;
}

/// A batch of A against one B is one taller product, which reads B once.
void fold_batch_into_rows(Problem& problem) {
  if (problem.a.layout != Layout::strided) return;
  int kept = 0;
  for (int index = 0; index < problem.batch_rank; ++index) {
    const BatchAxis axis = problem.batch_axes[static_cast<std::size_t>(index)];
    const Offsets& step = axis.strides;
    const bool continues = step.a == problem.m * problem.a.row_stride &&
                           step.c == problem.m * problem.c.row_stride &&
                           step.bias == problem.m * problem.bias.row_stride;
    if (step.b != 0 || (problem.m > 1 && !continues)) {
      problem.batch_axes[static_cast<std::size_t>(kept++)] = axis;
      continue;
    }
    if (problem.m == 1) {
      problem.a.row_stride = step.a;
      problem.c.row_stride = step.c;
      problem.bias.row_stride = step.bias;
    }
    problem.m *= axis.size;
    problem.batch /= axis.size;
  }
  problem.batch_rank = kept;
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
    mark_absent(problem.a, problem.accumulator);
    mark_absent(problem.b, problem.accumulator);
  }
}

[[gnu::noinline]] void describe_tensors(Problem& problem, const ConstView& a_view,
                                        const ConstView& b_view, const ConstView& c_view,
                                        const Options& options) {
  const bool has_rows = a_view.rank() > 1;
  const bool has_columns = b_view.rank() > 1;
  const Axes a(a_view, has_rows, true);
  const Axes b(b_view, true, has_columns);
  const Axes c(c_view, has_rows, has_columns);
  const Axes bias(options.bias ? *options.bias : c_view, has_rows, has_columns);
  describe_matrices(problem, a, b, c);
  if (problem.has_bias) bias.describe(problem.bias, problem.m, problem.n);
  if (c.batch_rank() == 0) return;

  const bool reads_operands = problem.k > 0;
  for (int axis = 0; axis < c.batch_rank(); ++axis) {
    add_batch_axis(problem, {c.batch_size(axis),
                             {.a = reads_operands ? a.batch_stride(axis) : 0,
                              .b = reads_operands ? b.batch_stride(axis) : 0,
                              .c = c.batch_stride(axis),
                              .bias = problem.has_bias ? bias.batch_stride(axis) : 0}});
  }
  if (problem.empty()) return;
  for (int side = 0; side < 2; ++side) {
    fold_batch_into_rows(problem);
    problem.transpose();
  }
}

void require_valid(const Options& options, const Dims& result) {
  if (options.precision != Precision::full) name_of(options.precision);
  if (!options.bias) return;
  if (options.bias->layout() != Layout::strided) fail("bias is packed; pass a plain view");
  require_bias_shape(options.bias->shape(), result);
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
}

Problem describe(const ConstView& a, const ConstView& b, const View& c, const Options& options) {
  require_result_shape(a.shape(), b.shape(), c.shape());
  require_valid(options, c.shape());

  Problem problem;
  problem.alpha = options.alpha;
  problem.beta = options.beta;
  problem.has_bias = options.bias.has_value();
  problem.transposed = false;
  problem.precision = options.precision;
  problem.accumulator = accumulator_of(a.type(), b.type());
  problem.batch = 1;
  problem.batch_rank = 0;
  mark_absent(problem.bias, problem.accumulator);
  if (a.rank() == 2 && b.rank() == 2 && !options.bias) {
    // With constant ranks this compiles to a few moves, which a tiny product notices.
    describe_matrices(problem, {a, 2, true, true}, {b, 2, true, true}, {c, 2, true, true});
  } else {
    describe_tensors(problem, a, b, c, options);
  }
  if (!problem.empty() && output_overlaps_itself(problem)) {
    fail("c overlaps itself: shape ", c.shape(), " with byte strides ", c.byte_strides(),
         "; give each element of the output its own address");
  }
  return problem;
}

}  // namespace tilemul
