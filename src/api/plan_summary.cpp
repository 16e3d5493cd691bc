// A CPU plan in words and figures.
#include "api/plan_summary.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace tilemul::cpu {
namespace {

std::string count_of(Index count, std::string_view noun) {
  return text(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace

Index copies_of(const Plan& plan, const Problem& problem, Role role) {
  const Supply supply = role == Role::a ? plan.blocking.a : plan.blocking.b;
  if (supply != Supply::staged) return supply == Supply::shared ? 1 : 0;
  const TileGrid& grid = plan.tiling.grid;
  if (role == Role::a) return grid.columns.parts;
  const bool is_kept = plan.blocking.keeps_all_of_b(problem) && grid.columns.parts == 1;
  return is_kept ? std::min<Index>(grid.rows.parts, plan.workers()) : grid.rows.parts;
}

Index copied_bytes(const Plan& plan, const Problem& problem) {
  const Kernel& kernel = *plan.blocking.kernel;
  const Index bits_per_k =
      (copies_of(plan, problem, Role::a) * problem.m * 8 * plan.set->a_bytes(kernel)) +
      (copies_of(plan, problem, Role::b) * problem.n * kernel.b_bits());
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
              nest_names[static_cast<std::size_t>(blocking.nest)],
              plan.slab_products != 0 ? text(" in slabs of ", plan.slab_products) : "", ", A ",
              supply_name(blocking.a), ", B ",
              blocking.copying != nullptr ? "copied by its first rows" : supply_name(blocking.b),
              blocking.resident.empty() ? "" : ", strips of B in registers",
              blocking.is_scalar() ? ", scalar dot products" : "",
              plan.interleaves() ? ", rows interleaved in registers, " : ", ",
              count_of(split.tiles, "tile"), " of ", grid.rows.largest(), "x",
              grid.columns.largest(), " (", split.shared_tiles(), " shared",
              split.rounds() > 1 ? text(" in ", split.rounds(), " rounds") : "", "), ",
              name_of(plan.tiling.schedule), " on ", count_of(split.workers, "worker"),
              ", workspace ", ceil_div(plan.workspace.total, kibibyte), " KiB");
}

}  // namespace tilemul::cpu
