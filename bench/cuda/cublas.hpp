// cuBLASLt, as the peer on a GPU.
#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <tilemul/tilemul.hpp>

namespace bench {

/// Queues A times B into C, on the pointers given.
using PeerProduct = std::function<void(const void* a, const void* b, void* c)>;

/// The first choice of its heuristic, with a workspace of 32 MiB. The views are matrices with
/// contiguous rows or columns, and C has rows. Empty if it has no kernel for them.
PeerProduct plan_cublas(const tilemul::ConstView& a, const tilemul::ConstView& b,
                        const tilemul::ConstView& c, tilemul::Precision precision,
                        cudaStream_t stream);

std::string cublas_version();

}  // namespace bench
