// The numerics contract as plain scalar loops: slow, and the definition of every result's bits.
#pragma once

#include "tilemul/options.hpp"
#include "tilemul/view.hpp"

namespace tilemul::reference {

/// What `tilemul::matmul` gives under `portable`, for unpacked operands of two or more dimensions.
/// It shares no indexing code with the back ends, so it also checks their broadcasting.
void matmul(const ConstView& a, const ConstView& b, const View& c, const Options& options = {});

/// The most by which a sum of `depth` products in the contract's order can differ from the exact
/// one, as a multiple of the sum of their magnitudes. It holds unless a product underflows.
double error_factor(Type accumulator, std::int64_t depth);

}  // namespace tilemul::reference
