// Runs a plan. The calling thread must already have the default float modes.
#pragma once

#include <cstddef>

#include "cpu/plan.hpp"
#include "tilemul/executor.hpp"

namespace tilemul::cpu {

namespace detail {
void run_general(const Plan& plan, const Pointers& data, Executor* executor, std::byte* workspace);
}

/// `data` is in the order of the plan's problem. A null executor is the default one, and a null
/// workspace is borrowed from the pool.
inline void run(const Plan& plan, const Pointers& data, Executor* executor, std::byte* workspace) {
  if (plan.single_pass && !plan.has_steps && plan.problem.batch == 1) {
    plan.cover.run(plan.walk, data.a, data.b, data.c, nullptr);
  } else {
    detail::run_general(plan, Pointers(data), executor, workspace);
  }
}

}  // namespace tilemul::cpu
