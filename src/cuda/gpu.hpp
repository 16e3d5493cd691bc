// What the planner knows about a device.
#pragma once

#include <cuda_runtime.h>

#include <string>
#include <vector>

#include "cuda/jobs.hpp"

namespace tilemul::cuda {

struct LoadedKernel : Kernel {
  /// How many of its workers the device holds at once.
  int workers;
};

struct Gpu {
  int multiprocessors;
  /// Such as 86 for sm_86.
  int architecture;
  std::vector<LoadedKernel> kernels;
  /// Whether a Hopper kernel takes all that it can, whatever the cost model says.
  bool prefers_tma;
};

/// Throws, saying why, unless there is at least one.
int device_count();
std::string description_of(int device);

/// A launch of `workers` of a kernel. It cannot move, since it points into itself.
struct ClusterLaunch {
  ClusterLaunch(const Kernel& kernel, int workers, cudaStream_t stream);
  ClusterLaunch(const ClusterLaunch&) = delete;
  ClusterLaunch& operator=(const ClusterLaunch&) = delete;
  ~ClusterLaunch() = default;

  cudaLaunchAttribute cluster{};
  cudaLaunchConfig_t config{};
};

/// The first call for a device loads the kernels there.
const Gpu& gpu_at(int device);

}  // namespace tilemul::cuda
