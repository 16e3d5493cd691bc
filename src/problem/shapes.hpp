// NumPy's rules for the shapes of a product.
#pragma once

#include "tilemul/dims.hpp"

namespace tilemul {

/// Throws, naming the mismatch, unless `c` is the shape of the product of `a` and `b`.
void require_result_shape(const Dims& a, const Dims& b, const Dims& c);

/// Throws unless `bias` broadcasts to `c`.
void require_bias_shape(const Dims& bias, const Dims& c);

}  // namespace tilemul
