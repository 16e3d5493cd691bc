// The matrices of a view, for the passes that work on views rather than on a `Problem`.
#pragma once

#include "cpu/finish/store.hpp"
#include "cpu/stage/dequantize.hpp"
#include "tilemul/quantized.hpp"

namespace tilemul::cpu {

/// A shape read as matrices; a vector or a scalar is one row.
struct Matrices {
  Index count = 1;
  Index rows;
  Index columns;

  explicit Matrices(const Dims& shape)
      : rows(shape.rank() > 1 ? shape[shape.rank() - 2] : 1),
        columns(shape.rank() > 0 ? shape[shape.rank() - 1] : 1) {
    for (int axis = 0; axis < shape.rank() - 2; ++axis) count *= shape[axis];
  }

  [[nodiscard]] bool empty() const { return count == 0 || rows == 0 || columns == 0; }
};

/// Matrix `item`, counted in row-major order, of `view` broadcast to the batch axes of `shape`.
inline Source matrix_at(const ConstView& view, const Dims& shape, Index item) {
  const auto* data = static_cast<const std::byte*>(view.data());
  for (int from_end = 3; from_end <= std::min(view.rank(), shape.rank()); ++from_end) {
    const Index size = shape[shape.rank() - from_end];
    const int axis = view.rank() - from_end;
    if (view.shape()[axis] > 1) data += item % size * view.byte_strides()[axis];
    item /= size;
  }
  return source_of(data, matrix_of(view));
}

inline Sink sink_at(const View& view, Index item, bool saturate) {
  const auto [data, layout, encoding] = matrix_at(view, view.shape(), item);
  const Matrices size(view.shape());
  return {const_cast<std::byte*>(data), layout, encoding, size.rows, size.columns, saturate};
}

/// `parameter` must outlive the result.
inline Blocks blocks_at(const Parameter& parameter, Block block, const Dims& shape, Index item) {
  if (const double* number = parameter.number()) return blocks_of(number);
  const ConstView* tensor = parameter.tensor();
  if (tensor == nullptr) return {};
  Blocks blocks{matrix_at(*tensor, shape, item), block.rows, block.columns};
  MatrixLayout& layout = blocks.values.layout;
  const Matrices size(tensor->shape());
  if (size.rows == 1) layout.row_stride = 0;
  if (size.columns == 1) layout.column_stride = 0;
  if ((cuts_columns(layout.layout) ? size.columns : size.rows) == 1)
    layout.layout = Layout::strided;
  return blocks;
}

}  // namespace tilemul::cpu
