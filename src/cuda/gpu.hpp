// What the planner knows about a device.
#pragma once

#include <cuda_runtime.h>

#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <string>

#include "cuda/cost.hpp"

namespace tilemul::cuda {

struct LoadedKernel : Kernel {
  /// How many of its workers the device holds at once.
  int workers;
};

struct Gpu;

/// Loading takes time and the device's memory, and may mean compiling, so it waits for a product
/// that could use the kernel.
class LazyKernel : public Kernel {
 public:
  explicit LazyKernel(const Kernel& kernel) : Kernel(kernel) {}

  /// `gpu` is the one that lists it.
  [[nodiscard]] const LoadedKernel& loaded_on(const Gpu& gpu) const;

 private:
  mutable std::mutex mutex_;
  mutable std::atomic<bool> is_loaded_ = false;
  mutable LoadedKernel loaded_{};
};

struct Gpu : Chip {
  int device;
  std::map<Kind, std::list<LazyKernel>> kernels;
  /// The most that any kernel of a function takes.
  std::map<void (*)(Job), int> shared_bytes = {};
  /// Whether a Hopper kernel takes all that it can, whatever the cost model says.
  bool prefers_tma = false;
  /// Whether it runs machine code in which `wait_for_earlier_kernels` does wait.
  bool starts_kernels_early = false;
};

/// Throws, saying why, unless there is at least one.
int device_count();
std::string description_of(int device);

/// How a kernel is launched. It cannot move, since it points into itself.
class LaunchShape {
 public:
  LaunchShape(Index blocks, int threads, Index shared_bytes, cudaStream_t stream);
  LaunchShape(const Kernel& kernel, int workers, cudaStream_t stream);
  LaunchShape(const LaunchShape&) = delete;
  LaunchShape& operator=(const LaunchShape&) = delete;
  ~LaunchShape() = default;

  /// Only for a kernel that calls `wait_for_earlier_kernels`.
  void allow_early_start();

  [[nodiscard]] const cudaLaunchConfig_t* config() const { return &config_; }

 private:
  std::array<cudaLaunchAttribute, 2> attributes_{};
  cudaLaunchConfig_t config_;
};

/// Throws, saying why, if the back end cannot use the device.
const Gpu& gpu_at(int device);

}  // namespace tilemul::cuda
