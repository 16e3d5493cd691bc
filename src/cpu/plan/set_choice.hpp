// Which of an instruction set's kernel sets runs a problem.
#pragma once

#include "cpu/plan/panel_blocking.hpp"
#include "cpu/plan/request.hpp"

namespace tilemul::cpu {

/// The half width is faster for a tiny output, and for a few rows or columns against an operand
/// that has to be transposed in registers. The bits are the same.
inline const KernelSet& set_for(const Problem& problem, const Request& request) {
  const KernelSet& set = request.isa->kernels(problem.accumulator);
  if (set.half == nullptr || std::min(problem.m, problem.n) > max_tile_rows ||
      !is_wide_float(problem.a.type) || !is_wide_float(problem.b.type) ||
      takes_bf16_dots(problem, set, request.determinism)) {
    return set;
  }
  const bool tiny = std::max(problem.m, problem.n) <= set.half->lanes;
  const bool transposes = (problem.m <= max_tile_rows && problem.b.columns_contiguous()) ||
                          (problem.n <= max_tile_rows && problem.a.rows_contiguous());
  return tiny || transposes ? *set.half : set;
}

}  // namespace tilemul::cpu
