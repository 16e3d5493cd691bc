// Slabs: many tiny products of a batch whose tensors lie one after another. Their operands are
// decoded, and their sums finished, as one long row each, so a product costs only its kernel.
#pragma once

#include "cpu/plan/request.hpp"
#include "problem/problem.hpp"

namespace tilemul::cpu {

/// A worker has a buffer of this size for each of A, B, the sums and the bias.
inline constexpr Index slab_bytes = 4 * kibibyte;
inline constexpr Index slab_buffers = 4;

/// The products in a slab; zero unless slabs would gain. Exchanging the operands keeps it.
Index products_per_slab(const Problem& problem, const Request& request);

/// The batch as the kernels see it within a slab: decoded if need be, and with no epilogue.
Problem decoded_batch(const Problem& problem, const Request& request);

}  // namespace tilemul::cpu
