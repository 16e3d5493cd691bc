// From the problem's tensors to the form in which the kernels address them.
#pragma once

#include "backend/backend.hpp"
#include "backend/elements.hpp"

namespace tilemul {

inline Elements number(double value, bool is_given) {
  Elements elements{};
  elements.number = value;
  elements.is_given = is_given;
  return elements;
}

inline Elements transposed(Elements elements) {
  std::swap(elements.rows, elements.columns);
  return elements;
}

inline Elements elements_of(const MatrixLayout& matrix, const std::byte* data,
                            const PerBatchAxis& batch) {
  if (matrix.layout != Layout::strided && !cuts_columns(matrix.layout))
    return transposed(elements_of(matrix.transposed(), data, batch));
  const Traits& format = traits(matrix.type);
  const int interleave = is_packed(matrix.layout) ? format.interleave : 1;
  const auto axis = [](Index group, Index group_stride, int bits) {
    return Axis{1, 2 * group_stride, group == 1 ? 0 : bits / 4,
                std::countr_zero(static_cast<std::uint64_t>(group))};
  };
  return {
      data,
      0,
      axis(interleave, interleave * matrix.row_stride, format.bits),
      axis(block_width(matrix.type, matrix.layout), matrix.column_stride, interleave * format.bits),
      batch,
      matrix.type,
      static_cast<std::uint8_t>(format.bits),
      true};
}

inline Batch batch_of(const Problem& problem) {
  Batch batch{problem.batch_rank, {}};
  for (int axis = 0; axis < batch.rank; ++axis) batch.sizes[axis] = problem.batch_axes[axis].size;
  return batch;
}

inline PerBatchAxis batch_strides_of(const Problem& problem, Index Offsets::* tensor) {
  PerBatchAxis strides{};
  for (int axis = 0; axis < problem.batch_rank; ++axis)
    strides[axis] = problem.batch_axes[axis].strides.*tensor;
  return strides;
}

/// Matrices of `size` that follow each other. An axis of size 1 is broadcast.
inline PerBatchAxis contiguous_strides(const Batch& batch, Index size) {
  PerBatchAxis strides{};
  for (int axis = 0; axis < batch.rank; size *= batch.sizes[axis++])
    strides[axis] = batch.sizes[axis] == 1 ? 0 : size;
  return strides;
}

inline Elements output_of(const Problem& problem, const std::byte* c) {
  return elements_of(problem.c, c, batch_strides_of(problem, &Offsets::c));
}

/// Over the matrix that it belongs to.
inline Elements elements_of(const Problem& problem, const Argument& argument,
                            const DeviceTensors& tensors, double if_absent) {
  if (!argument.is_tensor()) return number(argument ? argument.number : if_absent, bool{argument});
  const AttributeTensor& attribute = problem.attributes.tensor(argument);
  Elements elements = elements_of(attribute, tensors.attribute_tensors[argument.tensor_index],
                                  attribute.batch_strides);
  elements.rows.block = attribute.block_rows;
  elements.columns.block = attribute.block_columns;
  return elements;
}

}  // namespace tilemul
