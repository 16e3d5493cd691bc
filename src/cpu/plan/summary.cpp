// A plan in words and figures.
#include "cpu/plan/summary.hpp"

#include <array>

#include "base/text.hpp"

namespace tilemul::cpu {
namespace {

std::string count_of(Index count, std::string_view noun) {
  return text(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace

Copies copies_of(const Plan& plan) {
  const auto copies = [](Supply supply, const AxisCut& across) -> Index {
    if (supply == Supply::in_place) return 0;
    return supply == Supply::shared ? 1 : across.parts;
  };
  return {copies(plan.blocking.a, plan.tiling.grid.columns),
          copies(plan.blocking.b, plan.tiling.grid.rows)};
}

Index copied_bytes(const Plan& plan, const Problem& problem) {
  const Kernel& kernel = *plan.blocking.kernel;
  const Copies copies = copies_of(plan);
  const Index bits_per_k = (copies.a * problem.m * 8 * plan.set->a_bytes(kernel)) +
                           (copies.b * problem.n * kernel.b_bits());
  return problem.batch * problem.k * bits_per_k / 8;
}

std::string_view supply_name(Supply supply) {
  constexpr std::array<std::string_view, 3> names{"in place", "staged", "staged once for all"};
  return names[static_cast<std::size_t>(supply)];
}

std::string summary_of(const Plan& plan, const Problem& problem) {
  if (problem.empty()) return "nothing to compute";
  const Blocking& blocking = plan.blocking;
  const TileGrid& grid = plan.tiling.grid;
  const WorkSplit& split = plan.tiling.split;
  return text("kernel ", kernel_name(*plan.set, *blocking.kernel),
              problem.transposed ? ", operands exchanged, " : ", ",
              nest_names[static_cast<std::size_t>(blocking.nest)], ", A ", supply_name(blocking.a),
              ", B ",
              blocking.copying != nullptr ? "copied by its first rows" : supply_name(blocking.b),
              ", ", count_of(split.tiles, "tile"), " of ", grid.rows.largest(), "x",
              grid.columns.largest(), " (", split.shared_tiles(), " shared",
              split.rounds() > 1 ? text(" in ", split.rounds(), " rounds") : "", "), ",
              name_of(plan.tiling.schedule), " on ", count_of(split.workers, "worker"),
              ", workspace ", ceil_div(plan.workspace.total, kibibyte), " KiB");
}

}  // namespace tilemul::cpu
