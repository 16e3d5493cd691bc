// Finding each block's scale and writing its codes.
#pragma once

#include "cpu/kernels/kernel.hpp"
#include "format/scale_rule.hpp"
#include "tilemul/quantized.hpp"

namespace tilemul::cpu {

/// The outputs are row-major, and the scales and zero points have one element for each block.
struct QuantizeJob {
  const ConstView& values;
  /// Null to find only the scales.
  const View* codes;
  const View& scales;
  /// Null unless the rule has them.
  const View* zero_points;
  Block block;
  ScaleRule rule;
  /// The blocks are runs of one row, the rule is i8 with f32 scales, and any value will do.
  bool activations = false;
};

/// It runs under the default float modes, and in f32. False if a scale is not finite; the values of
/// such a block then come out as NaN.
bool quantize(const Isa& isa, const QuantizeJob& job, Executor* executor,
              int most_workers = max_threads);

}  // namespace tilemul::cpu
