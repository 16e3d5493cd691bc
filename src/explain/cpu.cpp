// A CPU plan in words.
#include <cmath>

#include "api/device_product.hpp"
#include "api/product.hpp"
#include "cpu/machine/float_modes.hpp"
#include "explain/timeline.hpp"

namespace tilemul {
namespace {

using cpu::Access;
using cpu::Nest;

std::string_view reason_for_words(const cpu::Kernel& kernel) {
  if (kernel.a == cpu::AFormat::bf16) {
    return "both operands are bf16, and portable was not asked for, so they go to the dot "
           "instructions";
  }
  if (kernel.widens()) return "enough rows of A use each block of B to pay for widening it once";
  return kernel.decode_cost == 0 || kernel.unit != nullptr
             ? "the instruction takes B's codes as they are"
             : "B is narrow and A has few rows, so B is decoded in registers";
}

std::string_view reason_for(const cpu::Blocking& blocking) {
  if (blocking.kernel->takes_words()) return reason_for_words(*blocking.kernel);
  if (blocking.kernel->access == Access::quads)
    return "the output's rows would leave many lanes idle, so a vector takes four rows of four";
  if (blocking.is_scalar()) return "K is too short to repay transposing B, so each sum is a scalar";
  if (blocking.nest == Nest::one_block)
    return "K is one chunk and the matrices fit the cache, so they are one block";
  switch (blocking.kernel->access) {
    case Access::columns:
      return "A has few rows and B is contiguous along K, so B is transposed in registers, which "
             "keeps the order of each sum";
    case Access::chunks:
      return "the output is too narrow to fill a vector, so each lane takes one chunk of K";
    case Access::dot:
      if (traits_of(blocking.kernel->a).is_integer)
        return "an exact sum may take any order, and A has few rows against a B that lies along K";
      return "repeatable allows any order, and both operands are contiguous along K";
    default:
      break;
  }
  if (blocking.b == cpu::Supply::staged) {
    return "enough rows of A use each block of B to pay for decoding it once into L2";
  }
  if (blocking.nest == Nest::stream) return "A has few rows, so B is streamed once, as it lies";
  return blocking.vectors > blocking.kernel->vectors
             ? "K is so short that writing C takes the time, so B is not copied and tiles are wide"
             : "B's rows are close together and already in the sums' type, so they need no copy";
}

std::string registers_of(const cpu::Plan& plan, const Problem& problem) {
  const cpu::Blocking& blocking = plan.blocking;
  if (plan.interleaves()) {
    return problem.m > cpu::max_tile_rows
               ? text(cpu::max_tile_rows, " rows at a time are interleaved in registers")
               : text("all ", problem.m, " rows are interleaved in registers");
  }
  if (blocking.is_scalar()) return "up to four sums at a time";
  return text("register tile ", std::min(blocking.kernel->height(blocking.vectors), problem.m), "x",
              blocking.vectors * plan.set->lanes);
}

std::string blocking_of(const cpu::Plan& plan, const Problem& problem) {
  const cpu::Blocking& blocking = plan.blocking;
  const TileGrid& grid = plan.tiling.grid;
  return text("tiles of ", grid.rows.largest(), "x", grid.columns.largest(), "; ",
              registers_of(plan, problem), "; ", std::min(blocking.rows, problem.m),
              " rows of A at a time (", cpu::supply_name(blocking.a),
              ") pass over a block of B of ", std::min(blocking.depth, problem.k), " k by ",
              std::min(blocking.columns, problem.n), " columns (", cpu::supply_name(blocking.b),
              "); ", ceil_div(cpu::copied_bytes(plan, problem), kibibyte), " KiB are copied",
              plan.slab_products == 0 ? ""
                                      : text(", besides decoding and finishing slabs of ",
                                             plan.slab_products, " products"));
}

std::string reason_for_schedule(const cpu::Plan& plan, const Problem& problem,
                                cpu::Request request) {
  const WorkSplit& split = plan.tiling.split;
  if (split.workers == 1) {
    return request.workers == 1 ? "there is one worker"
                                : "the job is too short to repay a second worker";
  }
  if (split.chunks == 1) return "K is a single chunk, which cannot be shared";
  if (request.schedule != Schedule::automatic) return "it was asked for";
  request.schedule = Schedule::data_parallel;
  const double whole =
      cpu::choose_tiling(problem, *plan.set, plan.blocking, request, split.workers).cycles;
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
  const Problem& problem = product.problem();
  Explanation result;
  result.workspace_bytes = product.workspace_bytes();
  if (problem.empty()) {
    result.kernel = "none";
    result.kernel_reason = "the output is empty";
    return result;
  }

  const TileGrid& grid = plan.tiling.grid;
  Index tiles = grid.count();
  result.kernel = cpu::kernel_name(*plan.set, *plan.blocking.kernel);
  result.tile = {grid.rows.largest(), grid.columns.largest(), chunk_depth};
  result.kernel_reason = reason_for(plan.blocking);
  result.blocking = blocking_of(plan, problem);
  result.schedule = name_of(plan.tiling.schedule);
  result.schedule_reason = reason_for_schedule(plan, problem, request);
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
