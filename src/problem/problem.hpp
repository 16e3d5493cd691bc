// A validated product with its broadcasting resolved: what every back end is given.
#pragma once

#include <array>
#include <cstddef>

#include "base/arithmetic.hpp"
#include "format/matrix.hpp"
#include "tilemul/matmul.hpp"

namespace tilemul {

/// One tensor of the problem. A broadcast axis has stride 0; an axis of size 1 is contiguous.
struct Tensor : MatrixLayout {
  /// The bytes that it can touch, relative to its pointer. Empty if it is never touched.
  Range extent;
};

/// Byte offsets or strides, one for each tensor.
struct Offsets {
  Index a;
  Index b;
  Index c;
  Index bias;
};

struct BatchAxis {
  Index size;
  Offsets strides;
};

/// The data of one run.
struct Pointers {
  const std::byte* a;
  const std::byte* b;
  std::byte* c;
  const std::byte* bias;
};

/// `batch` products of M x K by K x N. It holds no pointers, so it can be run many times.
/// Nothing is zeroed by default: a tiny product takes less time than clearing this struct.
struct Problem {
  Index m;
  Index n;
  Index k;
  Index batch;
  Tensor a;
  Tensor b;
  Tensor c;
  Tensor bias;
  double alpha;
  double beta;
  bool has_bias;
  /// Whether A and B are the caller's B and A, as after `transpose`.
  bool transposed;
  Precision precision;
  Type accumulator;
  /// The batch axes that are left after merging, innermost first.
  int batch_rank;
  std::array<BatchAxis, max_rank - 2> batch_axes;

  [[nodiscard]] bool empty() const { return m == 0 || n == 0 || batch == 0; }

  /// The matrices of one product of the batch.
  [[nodiscard]] Pointers item(Pointers data, Index index) const {
    for (int axis = 0; axis < batch_rank; ++axis) {
      const BatchAxis& along = batch_axes[static_cast<std::size_t>(axis)];
      const Index position = axis + 1 == batch_rank ? index : index % along.size;
      if (axis + 1 < batch_rank) index /= along.size;
      data.a += position * along.strides.a;
      data.b += position * along.strides.b;
      data.c += position * along.strides.c;
      data.bias += position * along.strides.bias;
    }
    return data;
  }

  /// Becomes C' = B' A', which has the same bits.
  void transpose();
};

/// Checks shapes, types and options, but looks at no pointer.
Problem describe(const ConstView& a, const ConstView& b, const View& c, const Options& options);

}  // namespace tilemul
