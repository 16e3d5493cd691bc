// A validated product with its broadcasting resolved: what every back end is given.
#pragma once

#include <array>
#include <cstddef>

#include "base/arithmetic.hpp"
#include "format/matrix.hpp"
#include "format/summation.hpp"
#include "problem/attributes.hpp"
#include "tilemul/matmul.hpp"

namespace tilemul {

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

/// The data of one run, or of one product of its batch.
struct Pointers {
  const std::byte* a;
  const std::byte* b;
  std::byte* c;
  const std::byte* bias;
  /// Where the attribute tensors are found. With a list of weights, there is one for each of them.
  const Tensors* given;
  Index item;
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
  /// Whether `attributes` is set. If not, A, B and C are wide floats, strided or packed.
  bool has_attributes;
  Precision precision;
  Summation summation;
  Type accumulator;
  /// The batch axes that are left after merging, innermost first.
  int batch_rank;
  std::array<BatchAxis, max_batch_rank> batch_axes;
  Attributes attributes;

  [[nodiscard]] bool empty() const { return m == 0 || n == 0 || batch == 0; }

  /// Without attribute tensors.
  [[nodiscard]] Pointers pointers(const void* left, const void* right, void* output,
                                  const void* addend) const {
    return {static_cast<const std::byte*>(transposed ? right : left),
            static_cast<const std::byte*>(transposed ? left : right),
            static_cast<std::byte*>(output),
            static_cast<const std::byte*>(addend),
            nullptr,
            0};
  }

  [[nodiscard]] Pointers pointers(const Tensors& given) const {
    Pointers data = pointers(given.a, given.b, given.c, given.bias);
    data.given = &given;
    return data;
  }

  /// The matrices of one product of the batch.
  [[nodiscard]] Pointers item(Pointers data, Index index) const {
    if (has_attributes && attributes.weights_listed) data = pointers(data.given[index]);
    data.item = index;
    for_each_position(index, [&](std::size_t axis, Index position) {
      const Offsets& strides = batch_axes[axis].strides;
      data.a += position * strides.a;
      data.b += position * strides.b;
      data.c += position * strides.c;
      data.bias += position * strides.bias;
    });
    return data;
  }

  [[nodiscard]] const std::byte* address(const AttributeTensor& attribute,
                                         const Pointers& item) const {
    const std::byte* data = attribute.base(*item.given);
    for_each_position(item.item, [&](std::size_t axis, Index position) {
      data += position * attribute.batch_strides[axis];
    });
    return data;
  }

  [[nodiscard]] std::span<const AttributeTensor> attribute_tensors() const {
    return has_attributes ? attributes.tensors() : std::span<const AttributeTensor>();
  }
  [[nodiscard]] const Scaling& a_scaling() const {
    return has_attributes ? attributes.a : unscaled;
  }
  [[nodiscard]] const Scaling& b_scaling() const {
    return has_attributes ? attributes.b : unscaled;
  }
  [[nodiscard]] const Scaling& scaling_of(Role role) const {
    return role == Role::a ? a_scaling() : b_scaling();
  }

  /// Whether an operand's scale is applied before or within the sum, rather than after it.
  [[nodiscard]] bool scales_early(const Scaling& scaling) const {
    return scaling.scale_varies || summation == Summation::scaled_blocks;
  }
  /// Whether an operand brings a factor to the epilogue.
  [[nodiscard]] bool scales_late(const Scaling& scaling) const {
    return scaling.global_scale || (scaling.scale && !scales_early(scaling));
  }

  /// The rows and columns of the matrix that an attribute tensor lies over.
  [[nodiscard]] Index rows_of(Role role) const { return role == Role::b ? k : m; }
  [[nodiscard]] Index columns_of(Role role) const { return role == Role::a ? k : n; }

  /// Becomes C' = B' A', which has the same bits.
  void transpose();

 private:
  template <class Visit>
  void for_each_position(Index index, const Visit& visit) const {
    for (int axis = 0; axis < batch_rank; ++axis) {
      const Index size = batch_axes[static_cast<std::size_t>(axis)].size;
      visit(static_cast<std::size_t>(axis), axis + 1 == batch_rank ? index : index % size);
      if (axis + 1 < batch_rank) index /= size;
    }
  }
};

/// What the views alone do not say.
struct Context {
  /// A was a float, and has been quantized for `precision` int8.
  bool a_was_float = false;
  /// The one batch axis counts groups of rows, of which each product computes only its own.
  bool grouped = false;
  /// Each group's weights have pointers of their own.
  bool weights_listed = false;
};

/// Throws if an option's value is none of those that have a name.
void validate_option(auto option) { name_of(option); }

/// Checks shapes, types and options, but looks at no pointer.
Problem describe(const ConstView& a, const ConstView& b, const View& c, const Options& options,
                 Context context = {});

}  // namespace tilemul
