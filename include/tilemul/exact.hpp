// The product with no rounding but the last: a golden result for any other kernel.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "tilemul/options.hpp"
#include "tilemul/view.hpp"

namespace tilemul {

/// Called about 20 times a second, on the calling thread, with the share of the work that is done.
/// If it throws, the call is abandoned and its output is untouched.
using Progress = std::function<void(double done)>;

struct ExactOptions {
  /// Makes it the product of `grouped_matmul`, with `b` as [E, K, N].
  std::optional<std::span<const std::int64_t>> offsets = std::nullopt;
  Progress progress = nullptr;
};

/// Takes what `matmul` does. alpha * scales * sum + bias + beta * C is computed exactly and rounded
/// once, to the type of `c`; any post-ops, `out_scale` and `out_zero_point` come between, in f64.
/// A lower `precision` still rounds the operands first. `c` may overlap any input.
TILEMUL_API void exact_matmul(const ConstView& a, const ConstView& b, const View& c,
                              const Options& options = {}, const ExactOptions& exact = {});

}  // namespace tilemul
