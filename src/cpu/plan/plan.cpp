// What a plan says about itself.
#include "cpu/plan/plan.hpp"

#include <array>

#include "base/text.hpp"

namespace tilemul::cpu {
namespace {

std::string kernel_of(const TiledPlan& plan) {
  const Blocking& blocking = plan.blocking;
  return blocking.panel_family != nullptr ? kernel_name(*blocking.panel_family)
                                          : kernel_name(plan.set, *blocking.family);
}

std::string count_of(Index count, std::string_view noun) {
  return text(count, " ", noun, count == 1 ? "" : "s");
}

std::string resources(int workers, Index workspace_bytes) {
  return text(" on ", count_of(workers, "worker"), ", workspace ",
              ceil_div(workspace_bytes, kibibyte), " KiB");
}

std::string_view exchange(const Problem& problem) {
  return problem.transposed ? ", operands exchanged, " : ", ";
}

}  // namespace

std::string_view supply_name(Supply supply) {
  constexpr std::array<std::string_view, 3> names{"in place", "staged", "staged once for all"};
  return names[static_cast<std::size_t>(supply)];
}

std::string summary_of(const TiledPlan& plan) {
  const TileGrid& grid = plan.tiling.grid;
  const WorkSplit& split = plan.tiling.split;
  return text("kernel ", kernel_of(plan), exchange(plan.problem), "A ",
              supply_name(plan.blocking.a), ", B ", supply_name(plan.blocking.b), ", ",
              count_of(split.tiles, "tile"), " of ", grid.rows.largest(), "x",
              grid.columns.largest(), " (", split.shared_tiles(), " shared",
              split.rounds() > 1 ? text(" in ", split.rounds(), " rounds") : "", "), ",
              name_of(plan.tiling.schedule), resources(split.workers, plan.workspace.total));
}

int Plan::workers() const {
  if (is_single_pass_) return single_pass_.workers();
  return tiled_ ? tiled_->tiling.split.workers : 1;
}

Index Plan::workspace_bytes() const {
  if (is_single_pass_) return single_pass_.workspace_bytes();
  return tiled_ ? tiled_->workspace.total : 0;
}

std::string Plan::kernel() const {
  return tiled_ ? kernel_of(*tiled_) : kernel_name(set_, single_pass_.family());
}

std::string Plan::summary() const {
  if (problem_.empty()) return "nothing to compute";
  if (tiled_) return summary_of(*tiled_);
  return text("kernel ", kernel(), exchange(problem_), "one pass",
              resources(workers(), workspace_bytes()));
}

}  // namespace tilemul::cpu
