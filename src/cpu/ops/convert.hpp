// Copying a tensor into another type or layout, a strip at a time.
#pragma once

#include "cpu/kernels/kernel.hpp"
#include "tilemul/convert.hpp"

namespace tilemul::cpu {

/// The views have been checked. It runs under the default float modes.
void convert(const Isa& isa, const ConstView& source, const View& target,
             const ConvertOptions& options);

}  // namespace tilemul::cpu
