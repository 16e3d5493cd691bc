// What a plan says about itself.
#include "cpu/plan.hpp"

#include <array>

#include "base/text.hpp"

namespace tilemul::cpu {
namespace {

std::string_view supply_name(Supply supply) {
  constexpr std::array<std::string_view, 3> names{"in place", "staged", "staged once for all"};
  return names[static_cast<std::size_t>(supply)];
}

std::string count_of(Index count, std::string_view noun) {
  return text(count, " ", noun, count == 1 ? "" : "s");
}

std::string tiling_summary(const TiledPlan& plan) {
  const TileGrid& grid = plan.tiling.grid;
  const WorkSplit& split = plan.tiling.split;
  return text("A ", supply_name(plan.blocking.a), ", B ", supply_name(plan.blocking.b), ", ",
              count_of(split.tiles, "tile"), " of ", grid.rows.largest(), "x",
              grid.columns.largest(), " (", split.shared_tiles(), " shared",
              split.rounds() > 1 ? text(" in ", split.rounds(), " rounds") : "", "), ",
              name_of(plan.tiling.schedule));
}

}  // namespace

int Plan::workers() const {
  if (is_single_pass_) return single_pass_.workers();
  return tiled_ ? tiled_->tiling.split.workers : 1;
}

Index Plan::workspace_bytes() const {
  if (is_single_pass_) return single_pass_.workspace_bytes();
  return tiled_ ? tiled_->workspace.total : 0;
}

std::string Plan::summary() const {
  if (problem_.empty()) return "nothing to compute";
  return text("kernel ",
              kernel_name(isa_, set_, tiled_ ? *tiled_->blocking.family : single_pass_.family()),
              problem_.transposed ? ", operands exchanged, " : ", ",
              tiled_ ? tiling_summary(*tiled_) : "one pass", " on ", count_of(workers(), "worker"),
              ", workspace ", ceil_div(workspace_bytes(), kibibyte), " KiB");
}

}  // namespace tilemul::cpu
