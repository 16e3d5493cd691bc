// Which kernels and loop nests can run a problem, and which the planner prefers.
#pragma once

#include <vector>

#include "cpu/plan/blocking.hpp"

namespace tilemul::cpu {

/// The instruction set's kernels for this accumulator, or those of half the width.
const KernelSet& set_for(const Problem& problem, const Request& request);

/// For the problem as it lies. Empty unless it is so small that planning would take longer.
std::optional<Blocking> choose_one_block(const Problem& problem, const KernelSet& set,
                                         const Request& request);

/// For the problem as it lies.
Blocking choose_blocking(const Problem& problem, const KernelSet& set, const Request& request);

/// Every choice that gives the bits which the request asks for.
std::vector<Choice> choices_for(Problem problem, const Request& request);

}  // namespace tilemul::cpu
