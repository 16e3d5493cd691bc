// The kernels that come before and after all the blocks of a product.
#pragma once

#include "opencl/queue.hpp"

namespace tilemul::opencl {

/// Writes the codes and scales of `precision` int8 to `target`. Either pointer may be the host's.
void quantize_activations(const FloatActivations& activations, Index k, const std::byte* floats,
                          std::byte* target, Queue& queue);

/// For a C in NZ, ZN or panels.
void clear_padding_of(const Problem& problem, std::byte* c, Queue& queue);

}  // namespace tilemul::opencl
