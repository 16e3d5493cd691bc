// Copying a tensor into another type or layout.
#pragma once

#include <concepts>
#include <cstddef>
#include <vector>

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

/// Calls `write(output)`. If that throws `OverlapError`, calls it again on a copy of `output`, and
/// copies the result back. It is how a product replaces one of its own operands.
template <std::invocable<const View&> Write>
void through_copy_on_overlap(const View& output, const Write& write, Executor* executor = nullptr) {
  try {
    write(output);
  } catch (const OverlapError&) {
    std::vector<std::byte> bytes(storage_bytes(output.type(), output.shape()));
    const View copy(bytes.data(), output.type(), output.shape());
    convert(output, copy, {.executor = executor});
    write(copy);
    convert(copy, output, {.executor = executor});
  }
}

}  // namespace tilemul
