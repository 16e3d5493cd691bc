// Queueing the kernels of one product.
#pragma once

#include <cuda_runtime.h>

#include "cuda/recipe.hpp"

namespace tilemul::cuda {

/// It neither allocates nor waits.
void launch(const Problem& problem, const DeviceRequest& request, const Gpu& gpu,
            const Recipe& recipe, const BoundTensors& tensors, std::byte* workspace,
            cudaStream_t stream);

}  // namespace tilemul::cuda
