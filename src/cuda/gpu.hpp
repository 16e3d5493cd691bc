// What the planner knows about a device.
#pragma once

#include <string>
#include <vector>

#include "cuda/jobs.hpp"

namespace tilemul::cuda {

struct LoadedKernel : Kernel {
  /// How many of its blocks one multiprocessor holds.
  int resident;
};

struct Gpu {
  int multiprocessors;
  /// Such as 86 for sm_86.
  int architecture;
  std::vector<LoadedKernel> kernels;
};

/// Throws, saying why, unless there is at least one.
int device_count();
std::string description_of(int device);

/// The first call for a device loads the kernels there.
const Gpu& gpu_at(int device);

}  // namespace tilemul::cuda
