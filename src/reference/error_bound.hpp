// The error bound of the numerics contract.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/arithmetic.hpp"
#include "format/summation.hpp"
#include "format/traits.hpp"

namespace tilemul::reference {

/// The most by which a sum of `depth` products in the contract's order can differ from the exact
/// one, as a multiple of the sum of their magnitudes. It holds unless a product underflows.
inline double error_factor(Type accumulator, Index depth) {
  // The roundings that the unluckiest product passes through: its chain, its span, the total.
  const Index roundings = std::min(depth, chunk_depth) +
                          std::min(ceil_div(depth, chunk_depth), span_chunks) +
                          ceil_div(depth, span_depth);
  const double first_order =
      std::ldexp(static_cast<double>(roundings), -1 - traits(accumulator).fraction_bits);
  return first_order / (1 - first_order);
}

}  // namespace tilemul::reference
