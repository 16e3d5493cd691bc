// The first step of `precision` int8: a float A becomes i8 codes and scales in the workspace.
#pragma once

#include <cstddef>

#include "backend/backend.hpp"
#include "cpu/plan/request.hpp"
#include "tilemul/matmul.hpp"
#include "tilemul/quantized.hpp"

namespace tilemul {

class QuantizedActivations {
 public:
  QuantizedActivations(const ConstView& a, const ConstView& b, const cpu::Request& request);
  QuantizedActivations(const QuantizedActivations&) = delete;
  QuantizedActivations& operator=(const QuantizedActivations&) = delete;
  ~QuantizedActivations() = default;

  /// A as the product sees it, without pointers.
  [[nodiscard]] const ConstView& view() const { return codes_; }
  [[nodiscard]] Index workspace_bytes() const {
    return scale_offset_ + scale_bytes_ + cpu::cache_line;
  }

  [[nodiscard]] FloatActivations for_device() const;

  /// Replaces A's pointers by those of its codes and scales.
  void point_into(std::byte* workspace, Tensors& tensors) const;
  void quantize(const void* a, std::byte* workspace, Executor* executor) const;

 private:
  ConstView floats_;
  const cpu::Isa& isa_;
  int workers_;
  Dims scale_shape_;
  Quantization quantization_;
  ConstView codes_;
  Index scale_offset_;
  Index scale_bytes_;
};

}  // namespace tilemul
