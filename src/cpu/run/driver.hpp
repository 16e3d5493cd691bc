// Runs a plan.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "cpu/plan/plan.hpp"
#include "tilemul/executor.hpp"

namespace tilemul::cpu {

inline constexpr BlockInputs no_inputs;
/// Borrowing a workspace takes two atomic operations, which a tiny product notices.
inline constexpr Index stack_workspace_bytes = 4 * kibibyte;

/// `variants` share one tiling and workspace, and run from the fewest rows to the most. `problem`
/// and `data` are in the order that they were planned in, and the thread has the default float
/// modes. A null executor is the default one, and a null workspace is borrowed from the pool.
void run(std::span<const Plan* const> variants, const Problem& problem, const Pointers& data,
         Executor* executor, std::byte* workspace);

/// The same for a plan that `only_moves`, and for any other that `runs_alone`.
void run_with_moves(const Plan& plan, const Problem& problem, const std::byte* a,
                    const std::byte* b, std::byte* c, std::byte* workspace);
void run_alone(const Plan& plan, const Problem& problem, const Pointers& data,
               std::byte* workspace);

[[gnu::always_inline]] inline void run(const Plan& plan, const Problem& problem,
                                       const Pointers& data, Executor* executor,
                                       std::byte* workspace) {
  if (plan.is_bare && problem.batch == 1) {
    plan.cover.run(plan.walk, data.a, data.b, data.c, &no_inputs);
  } else if (plan.only_moves) {
    run_with_moves(plan, problem, data.a, data.b, data.c, workspace);
  } else if (plan.runs_alone) {
    run_alone(plan, problem, Pointers(data), workspace);
  } else if (plan.blocking.kernel != nullptr) {
    run(std::array{&plan}, problem, Pointers(data), executor, workspace);
  }
}

/// Whether `run_at_once` can run it: one product, of three pointers, on the caller's thread and
/// stack.
inline bool can_run_at_once(const Plan& plan, const Problem& problem) {
  return (plan.is_bare || plan.only_moves) && problem.batch == 1 && problem.k > 0 &&
         plan.workspace_bytes() <= stack_workspace_bytes;
}

[[gnu::always_inline]] inline void run_at_once(const Plan& plan, const Problem& problem,
                                               const Pointers& data) {
  if (plan.is_bare) [[likely]] {
    plan.cover.run_last(plan.walk, data.a, data.b, data.c, &no_inputs);
  } else {
    run_with_moves(plan, problem, data.a, data.b, data.c, nullptr);
  }
}

}  // namespace tilemul::cpu
