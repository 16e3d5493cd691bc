// Which kernels and loop nests can run a problem, and which the planner prefers.
#pragma once

#include <vector>

#include "cpu/plan/blocking.hpp"

namespace tilemul::cpu {

/// What choosing among blocks and tiles costs.
inline constexpr Index planning_cycles = 4000;

/// The vectors should run along the output's contiguous axis, and not down a single column.
inline bool is_best_exchanged(const Problem& problem) {
  const bool across = problem.c.rows_contiguous() && (problem.n > 1 || problem.m == 1);
  return !across && (problem.c.columns_contiguous() || problem.c.layout == Layout::zn);
}

/// Whether the kernels of floats give the right bits from the operands' values.
bool can_sum_as_floats(const Problem& problem, const Request& request);

/// The instruction set's kernels for this accumulator, or those of half the width.
const KernelSet& set_for(const Problem& problem, const Request& request);

/// The K that repays adding up the lanes of separate dot products.
Index least_dotted_depth(const Problem& problem, const KernelSet& set);

/// For the problem as it lies. Empty unless it is so small that planning would take longer.
std::optional<Blocking> choose_one_block(const Problem& problem, const KernelSet& set,
                                         const Request& request);

/// For the problem as it lies.
Blocking choose_blocking(const Problem& problem, const KernelSet& set, const Request& request);

/// Every choice that gives the bits which the request asks for.
std::vector<Choice> choices_for(Problem problem, const Request& request);

}  // namespace tilemul::cpu
