// All that planning reads of a problem and a request, so that a plan can be used again.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/plan/request.hpp"
#include "problem/problem.hpp"

namespace tilemul::cpu {

/// It leaves out the instruction set and the tuning, which a process never changes, and a forced
/// choice, which only tests and benchmarks make.
using PlanKey = std::array<std::int64_t, 19>;

PlanKey key_of(const Problem& problem, const Request& request);

}  // namespace tilemul::cpu
