// Memory on any device.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "tilemul/device.hpp"

namespace tilemul {

/// Copies share the memory. The last of them may go while queued products still use it.
class TILEMUL_API DeviceMemory {
 public:
  /// It is not cleared. For OpenCL it belongs to the context of `stream`.
  DeviceMemory(Device device, std::size_t bytes, void* stream = nullptr);

  /// Retains a `cl_mem` of yours, and gives it an address.
  [[nodiscard]] static DeviceMemory of_opencl(void* buffer);

  /// Make views of it, at any offset. Only on the CPU can it be dereferenced.
  template <class T = std::byte>
  [[nodiscard]] T* data() const noexcept {
    return reinterpret_cast<T*>(data_.get());
  }
  [[nodiscard]] std::size_t size_bytes() const noexcept { return bytes_; }

 private:
  DeviceMemory(std::shared_ptr<std::byte> data, std::size_t bytes)
      : data_(std::move(data)), bytes_(bytes) {}

  std::shared_ptr<std::byte> data_;
  std::size_t bytes_;
};

/// From or to the memory of `device` or the host, after the work of `stream`. It returns when the
/// copy is complete.
TILEMUL_API void copy_memory(Device device, void* target, const void* source, std::size_t bytes,
                             void* stream = nullptr);

}  // namespace tilemul
