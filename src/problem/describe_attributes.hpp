// Validating and describing a problem's types, scales, zero points and post-ops.
#pragma once

#include "problem/problem.hpp"

namespace tilemul {

/// Sets `problem.summation` and `problem.attributes`, once M, N and K are known. The
/// attribute_tensors get one batch stride for each batch axis of `c`.
void describe_attributes(Problem& problem, const ConstView& a, const ConstView& b,
                         const ConstView& c, const Options& options, Context context);

/// Throws unless `precision` int8 can quantize `a`, or has nothing to do. True if it must.
bool quantizes_a(const ConstView& a, const ConstView& b, Precision precision);

/// Whether a scale or zero point of B changes along K.
bool varies_along_rows(const Parameter& parameter);

}  // namespace tilemul
