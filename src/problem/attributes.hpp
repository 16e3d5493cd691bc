// The part of a problem that a plain product of floats lacks: scales, zero points and post-ops.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/arithmetic.hpp"
#include "format/matrix.hpp"
#include "tilemul/matmul.hpp"

namespace tilemul {

inline constexpr int max_batch_rank = max_rank - 2;

/// A `Range` that is not cleared by default, since a problem has room for dozens of tensors.
struct Extent {
  Index begin;
  Index end;

  [[nodiscard]] bool empty() const { return end <= begin; }
  [[nodiscard]] Index size() const { return end - begin; }
};

/// One tensor of the problem. A broadcast axis has stride 0; an axis of size 1 is contiguous.
struct Tensor : MatrixLayout {
  /// The bytes that it can touch, relative to its pointer. Empty if it is never touched.
  Extent extent;
};

/// One of the problem's three matrices.
enum class Role : std::uint8_t { a, b, c };

/// Which of the caller's `Tensors` holds a pointer. The post-ops' tensors are counted on from the
/// last one.
enum class Slot : std::uint8_t {
  a_scale,
  a_zero_point,
  a_global_scale,
  b_scale,
  b_zero_point,
  b_global_scale,
  out_scale,
  out_zero_point,
  post_op,
};

/// A tensor with one element for each block of a matrix. An axis of one block has stride 0.
struct AttributeTensor : Tensor {
  Role role;
  Slot slot;
  /// Whether it lies `packed_offset` bytes from its packed operand's data.
  bool packed;
  Index packed_offset;
  Index block_rows;
  Index block_columns;
  std::array<Index, max_batch_rank> batch_strides;

  /// Null if the caller gave no pointer.
  [[nodiscard]] const std::byte* base(const Tensors& given) const;
};

/// A `Parameter` without its pointer.
struct Argument {
  enum class Kind : std::uint8_t { absent, number, tensor };

  Kind kind;
  std::uint8_t tensor_index;
  double number;

  explicit operator bool() const { return kind != Kind::absent; }
  [[nodiscard]] bool is_tensor() const { return kind == Kind::tensor; }
};

struct Scaling {
  Argument scale;
  Argument zero_point;
  Argument global_scale;
  /// Along K, in blocks of `block_depth`.
  bool scale_varies;
  bool zero_point_varies;
  Index block_depth;

  /// How many k share their scale and zero point; zero if all do.
  [[nodiscard]] Index group() const { return scale_varies || zero_point_varies ? block_depth : 0; }
};

inline constexpr Scaling unscaled{};

/// A `PostOp` without its pointers.
struct Step {
  Op op;
  Type old_type;
  double alpha;
  double beta;
  Argument operand;
  Argument condition;
};

struct Attributes {
  Scaling a;
  Scaling b;
  Argument out_scale;
  Argument out_zero_point;
  bool saturate;
  /// Whether the bias, and the old C, are added to an exact sum before it meets any float.
  bool bias_joins_sum;
  bool old_c_joins_sum;
  /// Whether the epilogue has no step in floats, so that an exact sum is converted as it is.
  bool stays_exact;
  bool weights_listed;
  std::size_t step_count;
  std::size_t tensor_count;
  std::size_t post_op_tensor_count;
  std::array<Step, max_post_ops> step_storage;
  std::array<AttributeTensor, static_cast<std::size_t>(Slot::post_op) + max_post_op_tensors>
      tensor_storage;

  [[nodiscard]] std::span<const Step> steps() const { return {step_storage.data(), step_count}; }
  [[nodiscard]] std::span<const AttributeTensor> tensors() const {
    return {tensor_storage.data(), tensor_count};
  }
  [[nodiscard]] std::span<AttributeTensor> tensors() {
    return {tensor_storage.data(), tensor_count};
  }
  [[nodiscard]] const AttributeTensor& tensor(const Argument& argument) const {
    return tensor_storage[argument.tensor_index];
  }
};

/// Such as "b's scale".
std::string name_of(Slot slot);

}  // namespace tilemul
