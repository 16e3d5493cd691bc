// What the planner is told besides the problem.
#pragma once

#include "cpu/machine/machine.hpp"
#include "cpu/plan/cost.hpp"
#include "tilemul/options.hpp"

namespace tilemul::cpu {

struct Request {
  const Isa* isa;
  Caches caches;
  /// The most workers to use; small jobs take fewer unless `exact_workers` is set.
  int workers;
  bool exact_workers;
  Schedule schedule;
  Determinism determinism;

  [[nodiscard]] int workers_for(double cycles) const {
    if (exact_workers) return workers;
    return cycles < least_parallel_cycles ? 1 : workers_worth_starting(cycles, workers);
  }
};

}  // namespace tilemul::cpu
