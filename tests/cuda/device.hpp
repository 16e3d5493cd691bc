// The tests' device, for those that also call CUDA themselves.
#pragma once

#include <cuda_runtime.h>

#include "device/device.hpp"

#define TILEMUL_REQUIRE_CUDA(call)                                                                \
  do {                                                                                            \
    const cudaError_t status = (call);                                                            \
    TILEMUL_REQUIRE(status == cudaSuccess, std::string(#call ": ") + cudaGetErrorString(status)); \
  } while (false)
