// From the structs and handles of the C interface to the classes of the C++ one.
#pragma once

#include <optional>
#include <utility>

#include "api/c/status.hpp"
#include "tilemul/matmul.hpp"
#include "tilemul/packed.hpp"
#include "tilemul/quantized.hpp"

struct tilemul_packed {  // NOLINT(readability-identifier-naming): named by the C header
  explicit tilemul_packed(tilemul::Packed operand) : packed(std::move(operand)) {}

  /// A plan's run may be given the handle or its data, and tells them apart by this.
  const void* self = this;
  tilemul::Packed packed;
};

namespace tilemul::c_api {

inline Executor* executor_of(tilemul_executor* handle) {
  return reinterpret_cast<Executor*>(handle);
}

/// A view together with the scales that it points to.
class Operand {
 public:
  Operand(const tilemul_tensor* tensor, const char* name);
  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;
  ~Operand() = default;

  [[nodiscard]] const ConstView& view() const { return view_; }

 private:
  std::optional<Quantized> quantized_;
  ConstView view_;
};

Type type_from(tilemul_type type, const char* name);
View output_of(const tilemul_tensor* tensor, const char* name);
Options options_of(const tilemul_options* given);
Tensors tensors_of_run(const tilemul_run* given);
tilemul_tensor tensor_of(Type type, const Dims& shape);

}  // namespace tilemul::c_api
