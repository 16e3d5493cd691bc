// The planner: orientation, blocking, workers and tiling, by arithmetic on shapes and cache sizes.
#include "cpu/plan.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "cpu/epilogue.hpp"
#include "cpu/stage.hpp"
#include "cpu/tune.hpp"
#include "format/summation.hpp"

namespace tilemul::cpu {
namespace {

/// With more partial sums than this per tile, one worker would fold while the others wait.
constexpr Index handful = 8;

double serial_cycles(const Problem& problem, const Rates& rates) {
  return static_cast<double>(problem.batch) * rates.tile(problem.m, problem.n, problem.k);
}

int workers_for(double cycles, const Request& request) {
  return request.exact_workers ? request.workers : workers_worth_starting(cycles, request.workers);
}

bool runs_on_one_worker(const Problem& problem, const KernelSet& set, const Request& request) {
  const double multiply_adds = static_cast<double>(problem.batch * problem.m * problem.n) *
                               static_cast<double>(problem.k + 4);
  return workers_for(multiply_adds / (set.fma_rate * static_cast<double>(set.lanes)), request) == 1;
}

Index most_partials_per_tile(const WorkSplit& split) {
  Index partials = 0;
  for (int worker = 0; worker < split.sharers; ++worker) partials += partials_of(split, worker, 0);
  return ceil_div(partials, split.shared_tiles());
}

std::string_view name_of(Supply supply) {
  constexpr std::array<std::string_view, 3> names{"in place", "staged", "staged once for all"};
  return names[static_cast<std::size_t>(supply)];
}

}  // namespace

Plan::Plan(Problem& planned, const Request& request)
    : problem(planned),
      isa(*request.isa),
      set(isa.kernels(planned.accumulator)),
      has_steps(has_epilogue_steps(planned)) {
  workspace.total = 0;
  if (problem.empty()) return;

  if (!problem.c.rows_contiguous() && problem.c.columns_contiguous()) planned.transpose();
  if (runs_on_one_worker(problem, set, request)) {
    blocking = whole_in_place(problem, set, request.caches);
    single_pass = blocking.family != nullptr;
  }
  if (single_pass) {
    const ColumnLayout columns = columns_in_place(problem.b);
    cover.plan(*blocking.family, set.lanes, blocking.vectors, problem.m, problem.n, columns);
    walk = {problem.k,
            problem.a.row_stride,
            problem.a.column_stride,
            problem.b.row_stride,
            columns.column_stride,
            columns.panel_stride,
            problem.c.row_stride,
            columns.panel_columns != 0};
    return;
  }

  blocking = choose_blocking(problem, set, request.caches, request.determinism);
  Rates rates(problem, set, blocking);
  const double cycles = serial_cycles(problem, rates);
  planned.transpose();
  const Blocking other = choose_blocking(problem, set, request.caches, request.determinism);
  const Rates other_rates(problem, set, other);
  if (tune("SWAP", serial_cycles(problem, other_rates) < 0.97 * cycles)) {
    blocking = other;
    rates = other_rates;
  } else {
    planned.transpose();
  }

  const int workers = workers_for(serial_cycles(problem, rates), request);
  tiling = choose_tiling({problem, set, blocking, rates, request.caches, workers, request.schedule,
                          request.determinism});
  const WorkSplit& split = tiling->split;
  fold_at_once = split.sharers > 0 && most_partials_per_tile(split) <= handful;
  workspace = lay_out_workspace(problem, set, blocking, *tiling);
}

std::string Plan::summary() const {
  if (problem.empty()) return "nothing to compute";
  std::string line = text("kernel ", kernel_name(isa, set, *blocking.family),
                          problem.transposed ? ", operands exchanged" : "");
  if (!tiling) return line + ", one pass in place on 1 worker";
  const TileGrid& grid = tiling->grid;
  const WorkSplit& split = tiling->split;
  line += text(", A ", name_of(blocking.a), ", B ", name_of(blocking.b), ", ",
               tilemul::name_of(tiling->schedule), " on ", split.workers,
               split.workers == 1 ? " worker, " : " workers, ", split.tiles,
               split.tiles == 1 ? " tile of " : " tiles of ", grid.rows.largest(), "x",
               grid.columns.largest(), " (", split.shared_tiles(), " shared");
  if (split.rounds() > 1) line += text(" in ", split.rounds(), " rounds");
  return line + text("), workspace ", ceil_div(workspace.total, kibibyte), " KiB");
}

int shared_staging_workers(const Plan& plan) {
  const Problem& problem = plan.problem;
  const double cycles =
      static_cast<double>(problem.m * problem.k) * staging_cycles(problem.a, plan.set);
  return workers_worth_starting(cycles, plan.workers());
}

WorkspaceLayout lay_out_workspace(const Problem& problem, const KernelSet& set,
                                  const Blocking& blocking, const Tiling& tiling) {
  const WorkSplit& split = tiling.split;
  const Index element = set.element();
  const Index tile_rows = tiling.grid.rows.largest();
  const Index tile_columns = tiling.grid.columns.largest();
  const Index block_rows = std::min(blocking.rows, tile_rows);
  const Index block_columns = std::min(blocking.columns, tile_columns);
  const Index block_depth = std::min(blocking.depth, problem.k);

  WorkspaceLayout layout;
  layout.sums_stride = sums_stride(set, tile_columns);
  layout.slot_bytes = tile_rows * layout.sums_stride;
  layout.shared_a_stride = padded_stride(problem.k * element);
  layout.staged_a_stride = padded_stride(block_depth * element);
  // A narrow block stays in plain rows, where tiles of any width can read it.
  const bool in_panels = block_columns > 3 * set.tile_columns();
  const Index panel_columns = in_panels ? set.tile_columns() : round_up(block_columns, set.lanes);
  layout.staged_b_row_stride = panel_columns * element;
  const Index panel_bytes = padded_stride(block_depth * layout.staged_b_row_stride);
  layout.staged_b_panel_stride = in_panels ? panel_bytes : 0;

  Index end = 0;
  const auto reserve = [&](bool needed, Index bytes) {
    const Index start = end;
    if (needed) end += round_up(bytes, cache_line);
    return start;
  };
  reserve(true, split.workers * cache_line);
  layout.progress = reserve(true, split.shared_tiles() * cache_line);
  layout.shared_a = reserve(blocking.a == Supply::shared, problem.m * layout.shared_a_stride);
  layout.carried = reserve(split.rounds() > 1, split.shared_tiles() * layout.slot_bytes);
  layout.first_worker = end;

  end = 0;
  reserve(blocking.b == Supply::staged, ceil_div(block_columns, panel_columns) * panel_bytes);
  const Index staged_rows = keeps_staged_a(blocking, tiling.grid) ? tile_rows : block_rows;
  layout.staged_a = reserve(blocking.a == Supply::staged, staged_rows * layout.staged_a_stride);
  layout.chains = reserve(blocking.depth < chunk_depth, layout.slot_bytes);
  const bool one_step = problem.k <= blocking.depth;
  layout.sums = reserve(split.whole_tiles > 0 || split.shared_tiles() >= split.sharers,
                        one_step ? block_rows * layout.sums_stride : layout.slot_bytes);
  layout.span_sums = reserve(problem.k > span_depth, layout.slot_bytes);
  layout.partials = reserve(true, most_partials(split) * layout.slot_bytes);
  layout.worker_stride = end + cache_line;
  layout.total = layout.first_worker + (split.workers * layout.worker_stride) + cache_line;
  return layout;
}

}  // namespace tilemul::cpu
