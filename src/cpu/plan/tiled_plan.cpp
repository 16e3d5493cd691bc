// The planner: orientation, blocking, workers and tiling, by arithmetic on shapes and cache sizes.
#include "cpu/plan/tiled_plan.hpp"

namespace tilemul::cpu {
namespace {

/// With more partial sums than this per tile, one worker would fold while the others wait.
constexpr Index handful = 8;
/// The model is too rough to exchange the operands for less than this.
constexpr double least_gain = 1.03;

double serial_cycles(const Problem& problem, const Rates& rates) {
  return static_cast<double>(problem.batch) * rates.tile(problem.m, problem.n, problem.k);
}

/// Leaves `problem` whichever way round is faster, and returns its blocking.
Blocking orient(Problem& problem, const KernelSet& set, const Request& request) {
  const Blocking given = choose_blocking(problem, set, request.caches, request.determinism);
  const double cycles = serial_cycles(problem, Rates(problem, set, given));
  problem.transpose();
  const Blocking exchanged = choose_blocking(problem, set, request.caches, request.determinism);
  if (least_gain * serial_cycles(problem, Rates(problem, set, exchanged)) < cycles)
    return exchanged;
  problem.transpose();
  return given;
}

Tiling tile(const Problem& problem, const KernelSet& set, const Blocking& blocking,
            const Request& request) {
  const Rates rates(problem, set, blocking);
  return choose_tiling({problem,
                        set,
                        blocking,
                        rates,
                        request.caches,
                        request.workers_for(serial_cycles(problem, rates)),
                        request.schedule,
                        request.determinism,
                        {}});
}

bool has_few_partials(const WorkSplit& split) {
  Index partials = 0;
  for (int worker = 0; worker < split.sharers; ++worker) partials += partials_of(split, worker, 0);
  return partials <= handful * split.shared_tiles();
}

}  // namespace

TiledPlan::TiledPlan(Problem& planned, const KernelSet& kernels, const Request& request)
    : problem(planned),
      set(kernels),
      blocking(orient(planned, set, request)),
      tiling(tile(problem, set, blocking, request)),
      most_rows(tiling.grid.rows.largest()),
      fold_at_once(has_few_partials(tiling.split)),
      workspace(lay_out_workspace(problem, set, blocking, tiling, most_rows)) {}

TiledPlan::TiledPlan(const Problem& planned, const KernelSet& kernels, const Blocking& blocks,
                     const Tiling& chosen, Index rows)
    : problem(planned),
      set(kernels),
      blocking(blocks),
      tiling(chosen),
      most_rows(rows),
      fold_at_once(has_few_partials(tiling.split)),
      workspace(lay_out_workspace(problem, set, blocking, tiling, most_rows)) {}

int TiledPlan::shared_staging_workers() const {
  const double cycles = static_cast<double>(problem.m * problem.k) * staging_cycles(problem.a, set);
  return workers_worth_starting(cycles, tiling.split.workers);
}

}  // namespace tilemul::cpu
