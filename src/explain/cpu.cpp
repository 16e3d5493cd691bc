// A CPU plan in words.
#include <cmath>

#include "api/device_product.hpp"
#include "api/product.hpp"
#include "cpu/machine/float_modes.hpp"
#include "explain/timeline.hpp"

namespace tilemul {
namespace {

using cpu::Access;
using cpu::Supply;

std::string_view reason_for_panels(const Problem& problem, const cpu::PanelFamily& family) {
  if (family.a_form == cpu::AForm::bf16) {
    return "both operands are bf16, and portable was not asked for, so they go to the dot "
           "instructions";
  }
  if (problem.summation == Summation::floats) {
    return "B is narrow and A has few rows, so B is decoded just as it is used";
  }
  return family.expand == nullptr
             ? "both operands are integers and A has few rows, so B is decoded in registers"
             : "both operands are integers and A has many rows, so each block of B is decoded once";
}

std::string_view reason_for(const cpu::TiledPlan& plan) {
  const cpu::Blocking& blocking = plan.blocking;
  if (blocking.panel_family != nullptr)
    return reason_for_panels(plan.problem, *blocking.panel_family);
  switch (blocking.family->access) {
    case Access::columns:
      return "A has few rows and B is contiguous along K, so B is transposed in registers, which "
             "keeps the order of each sum";
    case Access::chunks:
      return "the output is too narrow to fill a vector, so each lane takes one chunk of K";
    case Access::dot:
      return "repeatable allows any order, and both operands are contiguous along K";
    default:
      break;
  }
  if (blocking.b == Supply::staged) {
    return "enough rows of A use each block of B to pay for decoding it once into L2";
  }
  return plan.problem.m <= 4 * plan.set.tile_rows
             ? "A has few rows, so B is streamed once, as it lies"
             : "B's rows are short and already in the sums' type, so they need no copy";
}

std::string blocking_of(const cpu::TiledPlan& plan) {
  const cpu::Blocking& blocking = plan.blocking;
  const Problem& problem = plan.problem;
  const bool panels = blocking.panel_family != nullptr;
  const Index height =
      panels ? blocking.panel_family->height : blocking.family->height(blocking.vectors);
  const TileGrid& grid = plan.tiling.grid;
  return text("tiles of ", grid.rows.largest(), "x", grid.columns.largest(), "; register tile ",
              std::min(height, problem.m), "x",
              panels ? blocking.panel_family->full_panels() * panel_width
                     : blocking.vectors * plan.set.lanes,
              "; ", std::min(blocking.rows, problem.m), " rows of A at a time (",
              cpu::supply_name(blocking.a), ") pass over a block of B of ",
              std::min(blocking.depth, problem.k), " k by ", std::min(blocking.columns, problem.n),
              " columns (", cpu::supply_name(blocking.b), ")");
}

std::string reason_for_schedule(const cpu::TiledPlan& plan, const cpu::Request& request) {
  const WorkSplit& split = plan.tiling.split;
  if (split.workers == 1) {
    return request.workers == 1 ? "there is one worker"
                                : "the job is too short to repay a second worker";
  }
  if (split.chunks == 1) return "K is a single chunk, which cannot be shared";
  if (request.schedule != Schedule::automatic) return "it was asked for";
  const cpu::Rates rates(plan.problem, plan.set, plan.blocking);
  const double whole = cpu::choose_tiling({plan.problem,
                                           plan.set,
                                           plan.blocking,
                                           rates,
                                           request.caches,
                                           split.workers,
                                           Schedule::data_parallel,
                                           request.determinism,
                                           {}})
                           .cycles;
  if (split.sharers == 0) {
    return split.tiles % split.workers == 0
               ? "these tiles fill every wave, and the cost model finds nothing faster"
               : "the cost model expects partial sums to cost more than the idle workers do";
  }
  return text("the cost model expects it to be ",
              std::round(100 * whole / plan.tiling.cycles) / 100,
              " times as fast as the best grid of whole tiles, with its partial sums counted");
}

}  // namespace

Explanation explain(const ConstView& a, const ConstView& b, const View& c, const Options& options,
                    std::optional<TileShape> tile) {
  const cpu::DefaultFloatModes modes;
  require_cpu("explain", a, b, options);
  const cpu::Request request = request_for(options, settings());
  const Product product(a, b, c, options, request, false);
  const cpu::Plan& plan = product.plan();
  const Problem& problem = plan.problem();
  Explanation result;
  result.workspace_bytes = product.workspace_bytes();
  if (problem.empty()) {
    result.kernel = "none";
    result.kernel_reason = "the output is empty";
    return result;
  }

  result.kernel = plan.kernel();
  Index tiles = plan.workers();
  if (const cpu::TiledPlan* const tiled = plan.tiled()) {
    const TileGrid& grid = tiled->tiling.grid;
    tiles = grid.count();
    result.tile = {grid.rows.largest(), grid.columns.largest(), chunk_depth};
    result.kernel_reason = reason_for(*tiled);
    result.blocking = blocking_of(*tiled);
    result.schedule = name_of(tiled->tiling.schedule);
    result.schedule_reason = reason_for_schedule(*tiled, request);
  } else {
    result.tile = {problem.batch > 1 ? problem.m : ceil_div(problem.m, tiles), problem.n,
                   chunk_depth};
    result.kernel_reason =
        "K is one chunk and the matrices fit the cache, so it takes a single pass";
    result.blocking = "none";
    result.schedule = name_of(Schedule::data_parallel);
    result.schedule_reason = "each worker takes an equal share of the rows, or of the batch";
  }
  result.kernel_reason +=
      text("; ", settings().machine.isa->name, " is ", settings().machine.isa_reason);
  TileShape size{problem.m, problem.n, problem.k};
  if (problem.transposed) {
    result.kernel_reason = "A and B change places, which is faster and has the same bits; then " +
                           result.kernel_reason;
    std::swap(size.m, size.n);
    std::swap(result.tile.m, result.tile.n);
  }
  if (tile) {
    result.tile = *tile;
    tiles = count_tiles(problem.batch, size, *tile);
  }
  const bool any_order =
      request.determinism == Determinism::repeatable || problem.summation == Summation::exact;
  add_timelines(result.timelines, tiles, problem.k, result.tile.k, plan.workers(), any_order);
  return result;
}

}  // namespace tilemul
