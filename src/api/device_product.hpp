// A product that is described here, and planned and run by a GPU's back end.
#pragma once

#include "api/quantized_activations.hpp"
#include "backend/loader.hpp"
#include "base/branches.hpp"

namespace tilemul {

inline bool involves_device(const ConstView& a, const ConstView& b, const Options& options) {
  return !usually(options.device.is_cpu()) || !usually(!a.is_on_device()) ||
         !usually(!b.is_on_device());
}

/// Throws if `involves_device`. `function` is the caller's name.
void require_cpu(const char* function, const ConstView& a, const ConstView& b,
                 const Options& options);

class DeviceProduct {
 public:
  DeviceProduct(const ConstView& a, const ConstView& b, const View& c, const Options& options);
  DeviceProduct(const DeviceProduct&) = delete;
  DeviceProduct& operator=(const DeviceProduct&) = delete;
  ~DeviceProduct() = default;

  /// A null workspace is borrowed from the stream.
  void run(const Tensors& tensors, std::byte* workspace) const;

  [[nodiscard]] const DevicePlan& plan() const { return *plan_; }
  [[nodiscard]] Index workspace_bytes() const { return plan_->workspace_bytes(); }
  [[nodiscard]] bool is_on_host(const void* pointer) const {
    return accelerator_.backend.is_on_host(pointer);
  }

 private:
  void require_usable_tensors(const Tensors& tensors) const;

  Determinism determinism_;
  std::optional<QuantizedActivations> activations_;
  Problem problem_;
  Accelerator accelerator_;
  std::unique_ptr<const DevicePlan> plan_;
  void* stream_;
};

}  // namespace tilemul
