// Which batches go by slabs, and what that leaves to the kernels.
#include "cpu/plan/slabs.hpp"

#include <algorithm>

#include "cpu/finish/epilogue.hpp"
#include "cpu/plan/choice.hpp"

namespace tilemul::cpu {
namespace {

/// With fewer products, or larger matrices, each product's own passes cost as little.
constexpr Index fewest_products = 8;
constexpr Index most_elements = 128;

bool is_dense(const MatrixLayout& matrix, Index rows, Index columns) {
  const auto follow = [&](const MatrixLayout& lines, Index count, Index length) {
    return lines.rows_contiguous() &&
           (count == 1 || lines.row_stride == length * lines.column_stride);
  };
  return follow(matrix, rows, columns) || follow(matrix.transposed(), columns, rows);
}

bool can_supply(const Problem& problem, Role role, Index batch_stride) {
  if (is_readable(problem, role)) return true;
  const Tensor& operand = role == Role::a ? problem.a : problem.b;
  const Index rows = problem.rows_of(role);
  const Index columns = problem.columns_of(role);
  return is_dense(operand, rows, columns) && !needs_dequantizing(problem.scaling_of(role)) &&
         (batch_stride == 0 || batch_stride == rows * columns * size_of(operand.type));
}

/// Whether its elements lie in the order of C's, from one product to the next.
bool lies_like_c(const Problem& problem, const MatrixLayout& tensor, Index batch_stride) {
  const Index size = size_of(tensor.type);
  const auto matches = [&](Index own, Index of_c) {
    return own * size_of(problem.c.type) == of_c * size;
  };
  return tensor.layout == Layout::strided && batch_stride == problem.m * problem.n * size &&
         ((problem.m == 1 && problem.n > 1) || matches(tensor.row_stride, problem.c.row_stride)) &&
         ((problem.n == 1 && problem.m > 1) ||
          matches(tensor.column_stride, problem.c.column_stride));
}

bool finishes_as_one_row(const Problem& problem) {
  const Offsets& strides = problem.batch_axes[0].strides;
  const MatrixLayout bias =
      is_best_exchanged(problem) ? problem.bias.transposed() : MatrixLayout(problem.bias);
  // A bias that every product shares is written out for a whole slab.
  if (problem.has_bias && !lies_like_c(problem, problem.bias, strides.bias) &&
      (strides.bias != 0 || !bias.rows_contiguous() ||
       size_of(bias.type) > size_of(problem.accumulator)))
    return false;
  return is_dense(problem.c, problem.m, problem.n) && lies_like_c(problem, problem.c, strides.c) &&
         std::ranges::all_of(problem.attribute_tensors(), [&](const AttributeTensor& tensor) {
           const Index batch_stride = tensor.batch_strides[0];
           if ((tensor.row_stride | tensor.column_stride | batch_stride) == 0) return true;
           return tensor.role == Role::c && tensor.block_rows == 1 && tensor.block_columns == 1 &&
                  lies_like_c(problem, tensor, batch_stride);
         });
}

/// Whether an operand is decoded into floats. If not, the kernels have to take both as they lie.
bool decodes_slabs(const Problem& problem, const Request& request) {
  return !(is_readable(problem, Role::a) && is_readable(problem, Role::b)) &&
         can_sum_as_floats(problem, request);
}

Tensor as_floats(const Tensor& tensor, Type type) {
  const auto scaled = [&](Index stride) { return stride / size_of(tensor.type) * size_of(type); };
  return {{type, Layout::strided, scaled(tensor.row_stride), scaled(tensor.column_stride)}, {}};
}

}  // namespace

Index products_per_slab(const Problem& problem, const Request& request) {
  const auto [m, n, k] = std::array{problem.m, problem.n, problem.k};
  if (problem.batch_rank == 0 || problem.batch_axes[0].size < fewest_products || problem.empty() ||
      k == 0 || std::max({m, n, k}) > most_elements)
    return 0;
  const Index elements = std::max({m * k, k * n, m * n});
  const Offsets& strides = problem.batch_axes[0].strides;
  if (elements > most_elements || !finishes_as_one_row(problem)) return 0;
  // Which way round a packed operand is could change the kind of arithmetic.
  if (problem.a.layout != Layout::strided || problem.b.layout != Layout::strided) return 0;
  if (decodes_slabs(problem, request)) {
    if (!can_supply(problem, Role::a, strides.a) || !can_supply(problem, Role::b, strides.b))
      return 0;
  } else if (problem.summation != Summation::floats || sums_are_final(problem)) {
    return 0;
  }
  // The passes write whole vectors.
  return (slab_bytes - cache_line) / size_of(problem.accumulator) / elements;
}

Problem decoded_batch(const Problem& problem, const Request& request) {
  Problem floats = problem;
  const Type type = problem.accumulator;
  if (decodes_slabs(problem, request)) {
    if (!is_readable(problem, Role::a)) floats.a = as_floats(problem.a, type);
    if (!is_readable(problem, Role::b)) floats.b = as_floats(problem.b, type);
  }
  floats.c = as_floats(problem.c, type);
  floats.bias = {{type, Layout::strided, 0, 0}, {}};
  floats.alpha = 1;
  floats.beta = 0;
  floats.has_bias = floats.has_attributes = false;
  floats.precision = Precision::full;
  floats.summation = Summation::floats;
  return floats;
}

}  // namespace tilemul::cpu
