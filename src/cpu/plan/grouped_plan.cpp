// Planning a grouped product.
#include "cpu/plan/grouped_plan.hpp"

#include <algorithm>
#include <new>

#include "cpu/plan/choice.hpp"

namespace tilemul::cpu {
namespace {

/// A piece of at least this many rows pays for staging its B.
constexpr Index least_piece = 96;

/// Cuts the groups so that none is much of a worker's share, and leaves out the empty ones.
std::span<const RowGroup> cut_into_pieces(std::span<const std::int64_t> offsets, int workers,
                                          RowGroup* pieces) {
  const Index most = std::clamp(offsets.back() / (2 * Index{workers}), least_piece,
                                GroupedPlan::size_classes.back());
  std::size_t count = 0;
  for (std::size_t group = 0; group < offsets.size(); ++group) {
    const Index first = group == 0 ? 0 : offsets[group - 1];
    const Index parts = ceil_div(offsets[group] - first, most);
    for (Index part = 0; part < parts; ++part) {
      const Range rows = even_share(offsets[group] - first, parts, part);
      new (pieces + count++)
          RowGroup{static_cast<Index>(group), {first + rows.begin, first + rows.end}};
    }
  }
  return {pieces, count};
}

}  // namespace

Index GroupedPlan::most_pieces(std::span<const std::int64_t> offsets) {
  return std::ssize(offsets) + (offsets.back() / least_piece);
}

GroupedPlan::GroupedPlan(Problem& problem, const Request& request,
                         std::span<const std::int64_t> offsets, RowGroup* pieces) {
  const std::span<const RowGroup> groups = cut_into_pieces(offsets, request.workers, pieces);
  struct Class {
    Index most_rows = 0;
    Index rows = 0;
    Index count = 0;
    const KernelSet* set = nullptr;
    Blocking blocking{};
  };
  std::array<Class, size_classes.size()> all;
  for (const RowGroup& group : groups) {
    Class& its =
        all[std::ranges::lower_bound(size_classes, group.rows.size()) - size_classes.begin()];
    its = {std::max(its.most_rows, group.rows.size()), its.rows + group.rows.size(), its.count + 1};
  }
  const std::span classes(all.begin(), std::ranges::remove(all, 0, &Class::count).begin());

  // Each class is planned as if its tallest group were the whole product.
  const Index all_rows = problem.m;
  double cycles = 0;
  Index tile_columns = Blocking{}.tile_columns;
  for (Class& each : classes) {
    problem.m = each.most_rows;
    const KernelSet& set = *(each.set = &set_for(problem, request));
    each.blocking = choose_blocking(problem, set, request);
    // It was chosen for some of the rows, and would be made for them all.
    if (each.blocking.a == Supply::shared) leave_a_to_workers(each.blocking, problem, set);
    cycles += real(each.count) * Rates(problem, set, request.tuning, each.blocking)
                                     .tile(each.rows / each.count, problem.n, problem.k);
    // Deep blocks that keep no copy of A are as well off in a wide tile.
    if (each.blocking.nest != Nest::deep_blocks || each.blocking.a != Supply::in_place)
      tile_columns = std::min(tile_columns, each.blocking.tile_columns);
  }
  const KernelSet& set = *classes.back().set;
  Blocking tallest = classes.back().blocking;
  tallest.tile_columns = tile_columns;
  const Tiling tiling =
      choose_tiling(problem, set, tallest, request, request.workers_for(cycles), groups);
  problem.m = all_rows;

  WorkspaceLayout largest{};
  for (const Class& each : classes) {
    const Plan& plan = plans_[count_].emplace(problem, *each.set, request.tuning, each.blocking,
                                              tiling, each.most_rows);
    if (plan.workspace.total >= largest.total) largest = plan.workspace;
    used_[count_++] = &plan;
  }
  // They all run in the workspace of the one that needs most.
  for (std::optional<Plan>& plan : plans_) {
    if (!plan) continue;
    plan->workspace.partials = largest.partials;
    plan->workspace.worker_stride = largest.worker_stride;
    plan->workspace.total = largest.total;
  }
}

}  // namespace tilemul::cpu
