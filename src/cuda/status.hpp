// Calling the CUDA runtime.
#pragma once

#include <cuda_runtime.h>

#include "base/arithmetic.hpp"
#include "base/text.hpp"

namespace tilemul::cuda {

/// `action` completes "CUDA cannot".
template <class... Words>
void require_success(cudaError_t status, const Words&... action) {
  if (status == cudaSuccess) return;
  // The runtime would otherwise report it again.
  static_cast<void>(cudaGetLastError());
  fail("CUDA cannot ", action..., ": ", cudaGetErrorString(status));
}

/// Makes a device the thread's current one for its lifetime.
class DeviceScope {
 public:
  explicit DeviceScope(int device) : device_(device) {
    require_success(cudaGetDevice(&before_), "name the current device");
    if (device != before_) require_success(cudaSetDevice(device), "use device ", device);
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope() {
    if (device_ != before_) static_cast<void>(cudaSetDevice(before_));
  }

 private:
  int device_;
  int before_ = 0;
};

/// Memory that the work queued on a stream during its lifetime may use.
class StreamMemory {
 public:
  StreamMemory(Index bytes, cudaStream_t stream) : stream_(stream) {
    require_success(cudaMallocAsync(&data_, static_cast<std::size_t>(bytes), stream), "allocate ",
                    bytes, " bytes");
  }
  StreamMemory(const StreamMemory&) = delete;
  StreamMemory& operator=(const StreamMemory&) = delete;
  ~StreamMemory() { static_cast<void>(cudaFreeAsync(data_, stream_)); }

  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(data_); }

 private:
  void* data_ = nullptr;
  cudaStream_t stream_;
};

inline bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  require_success(cudaStreamIsCapturing(stream, &status), "use the stream");
  return status != cudaStreamCaptureStatusNone;
}

}  // namespace tilemul::cuda
