// Leaving a problem as few batch axes as possible.
#include "problem/batch.hpp"

#include <algorithm>

namespace tilemul {
namespace {

std::span<AttributeTensor> attribute_tensors_of(Problem& problem) {
  return problem.has_attributes ? problem.attributes.tensors() : std::span<AttributeTensor>();
}

void move_axis(Problem& problem, std::size_t from, std::size_t to) {
  problem.batch_axes[to] = problem.batch_axes[from];
  for (AttributeTensor& attribute : attribute_tensors_of(problem))
    attribute.batch_strides[to] = attribute.batch_strides[from];
}

bool continues(Problem& problem, std::size_t inner, std::size_t outer) {
  const auto& [size, in] = problem.batch_axes[inner];
  const Offsets& out = problem.batch_axes[outer].strides;
  return out.a == size * in.a && out.b == size * in.b && out.c == size * in.c &&
         out.bias == size * in.bias &&
         std::ranges::all_of(
             attribute_tensors_of(problem), [&, count = size](const AttributeTensor& attribute) {
               return attribute.batch_strides[outer] == count * attribute.batch_strides[inner];
             });
}

bool has_plain_rows(const MatrixLayout& matrix) {
  return matrix.layout == Layout::strided || matrix.layout == Layout::column_pairs;
}

/// Whether the rows of the next product of `axis` lie where this one's next rows would.
bool stacks(Problem& problem, std::size_t axis) {
  const Index m = problem.m;
  const auto follows = [&](const MatrixLayout& matrix, Index step) {
    return has_plain_rows(matrix) && (m == 1 || step == m * matrix.row_stride);
  };
  const Offsets& step = problem.batch_axes[axis].strides;
  return step.b == 0 && follows(problem.a, step.a) && follows(problem.c, step.c) &&
         follows(problem.bias, step.bias) &&
         std::ranges::all_of(attribute_tensors_of(problem), [&](const AttributeTensor& attribute) {
           const Index attribute_step = attribute.batch_strides[axis];
           if (attribute.role == Role::b) return attribute_step == 0;
           return has_plain_rows(attribute) &&
                  (attribute.row_stride == 0 ||
                   (m % attribute.block_rows == 0 &&
                    attribute_step == m / attribute.block_rows * attribute.row_stride));
         });
}

}  // namespace

void merge_batch_axes(Problem& problem) {
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis < static_cast<std::size_t>(problem.batch_rank); ++axis) {
    const Index size = problem.batch_axes[axis].size;
    if (size == 1) continue;
    if (kept > 0 && continues(problem, kept - 1, axis)) {
      problem.batch_axes[kept - 1].size *= size;
    } else {
      move_axis(problem, axis, kept++);
    }
  }
  problem.batch_rank = static_cast<int>(kept);
}

void fold_batch_into_rows(Problem& problem) {
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis < static_cast<std::size_t>(problem.batch_rank); ++axis) {
    if (!stacks(problem, axis)) {
      move_axis(problem, axis, kept++);
      continue;
    }
    const auto& [size, step] = problem.batch_axes[axis];
    if (problem.m == 1) {
      problem.a.row_stride = step.a;
      problem.c.row_stride = step.c;
      problem.bias.row_stride = step.bias;
    }
    for (AttributeTensor& attribute : attribute_tensors_of(problem)) {
      if (attribute.role == Role::b || attribute.row_stride != 0 ||
          attribute.batch_strides[axis] == 0)
        continue;
      attribute.block_rows = problem.m;
      attribute.row_stride = attribute.batch_strides[axis];
    }
    problem.m *= size;
    problem.batch /= size;
  }
  problem.batch_rank = static_cast<int>(kept);
}

}  // namespace tilemul
