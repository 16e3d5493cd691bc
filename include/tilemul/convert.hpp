// Copying a tensor into another type or layout.
#pragma once

#include "tilemul/executor.hpp"
#include "tilemul/types.hpp"
#include "tilemul/view.hpp"

namespace tilemul {

struct ConvertOptions {
  /// Whether an 8-bit float stops at its largest value. Integers and e2m1 always do.
  bool saturate = true;
  /// Null is the default executor.
  Executor* executor = nullptr;
};

/// Writes the values of `source` to `target`, which has the same shape and other memory, rounding
/// once. A quantized or packed source is expanded; between equal types the bits are kept.
TILEMUL_API void convert(const ConstView& source, const View& target,
                         const ConvertOptions& options = {});

}  // namespace tilemul
