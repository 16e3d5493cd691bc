// The numerics contract as plain scalar loops: slow, and the definition of every result's bits.
#pragma once

#include "tilemul/options.hpp"
#include "tilemul/view.hpp"

namespace tilemul::reference {

/// What `tilemul::matmul` gives under `portable`, for unpacked operands of two or more dimensions.
/// It shares no indexing code with the back ends, so it also checks their broadcasting.
void matmul(const ConstView& a, const ConstView& b, const View& c, const Options& options = {});

}  // namespace tilemul::reference
