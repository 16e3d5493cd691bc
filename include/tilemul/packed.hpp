// Constant operands, rearranged once into the order in which the kernels read them.
#pragma once

#include <cstddef>
#include <memory>

#include "tilemul/executor.hpp"
#include "tilemul/types.hpp"
#include "tilemul/view.hpp"

namespace tilemul {

/// An immutable copy of a matrix or a batch, in its own type. Copies share the storage.
/// It can be passed wherever an operand's view is expected.
class TILEMUL_API Packed {
 public:
  /// The same as `pack(b, executor)`.
  explicit Packed(const ConstView& b, Executor* executor = nullptr);

  [[nodiscard]] Type type() const noexcept { return view_.type(); }
  [[nodiscard]] const Dims& shape() const noexcept { return view_.shape(); }
  /// The pointer that `Plan::run` takes for this operand.
  [[nodiscard]] const void* data() const noexcept { return view_.data(); }
  [[nodiscard]] std::size_t size_bytes() const noexcept { return size_bytes_; }

  /// The last two axes exchanged; nothing is copied.
  [[nodiscard]] Packed transposed() const;

  operator const ConstView&() const noexcept { return view_; }

 private:
  ConstView view_;
  std::size_t size_bytes_ = 0;
  std::shared_ptr<const void> storage_;
};

/// Packs `b`, of shape [..., K, N], as a right operand.
/// A packed left operand is `pack(a.transposed()).transposed()`.
inline Packed pack(const ConstView& b, Executor* executor = nullptr) { return Packed(b, executor); }

}  // namespace tilemul
