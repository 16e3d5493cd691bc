// Copies, then waves of tiles, then the fix-up. A CPU's constants were measured with PoCL; a GPU's
// are estimates from its makers' figures.
#include "opencl/cost.hpp"

#include <algorithm>
#include <cstdlib>

namespace tilemul::opencl {
namespace {

/// All are in cycles of one core.
struct Rates {
  /// From the end of one kernel to the first work of the next.
  double launch;
  /// For one vector.
  double copy;
  double finish;
};

constexpr Rates cpu_rates{30'000, 12, 60};
constexpr Rates gpu_rates{10'000, 1, 2};

constexpr int groups_per_gpu_core = 4;
constexpr double gpu_lanes = 64;
constexpr double gpu_latency = 40;

/// The operations that turn one vector of the right operand into floats.
double decoding(const Candidate& candidate) {
  const Supply& right = candidate.recipe.supplies[1];
  if (right.is_copied()) return 0;
  const Type type = type_of_array(right.array);
  double operations = type == candidate.arithmetic.real_type ? 0 : 1;
  if (is_narrow(type)) operations = traits(type).is_integer() ? 3 : 8;
  if (type == Type::hif8) operations = 24;
  const TaskOperand& operand = *candidate.operands[1];
  return operations + (operand.is_scaled() ? 2 + (160 / real(operand.period)) : 0);
}

/// Rows that are far apart defeat a CPU's prefetcher, and at a multiple of 1 KiB also its caches.
double cycles_per_load(const Supply& supply) {
  const Index stride = std::abs(supply.array.columns.outer / 2);
  if (stride <= 256) return 0.6;
  return stride % kibibyte == 0 ? 8 : 2.5;
}

/// For one k of a tile.
double cpu_cycles(const Candidate& candidate, double down, double across) {
  const Recipe& recipe = candidate.recipe;
  const auto& [left, right] = recipe.supplies;
  const double rows = recipe.shape.rows;
  const double strips = recipe.shape.strips;
  const double arithmetic = std::max(strips * (rows + decoding(candidate)) / 2, 4.0);
  const double loads = (rows / 2) + (strips * cycles_per_load(right));
  const double chain = real(std::min(candidate.k, candidate.arithmetic.chain_depth));
  const double block = std::max(arithmetic, loads) + (std::min(arithmetic, loads) / 8) +
                       (strips * (40 + (4 * rows)) / chain);
  const double widening =
      left.is_along_k ? 3 * rows / recipe.shape.width : 1 + cycles_per_load(left);
  return down * ((across * block) + widening);
}

double gpu_cycles(const Candidate& candidate, double down, double across) {
  const Recipe& recipe = candidate.recipe;
  const auto& [left, right] = recipe.supplies;
  const double rows = recipe.shape.rows;
  const double columns = recipe.shape.columns();
  if (!candidate.arithmetic.systolic) {
    const double loads = (left.is_along_k ? 4 * rows : rows) + columns;
    const double block = ((rows + decoding(candidate)) * columns) + loads;
    return std::max(down * across * block / gpu_lanes * groups_per_gpu_core, gpu_latency);
  }
  // A copy is read 256 bytes at a time, and an operand in place a row or less at a time.
  const double size = left.array.bits / 8.0;
  double right_reads = right.interleave() > 1 || right.is_along_k ? 3 : 6;
  if (right.is_copied()) right_reads = 1;
  const double reads = ((rows * (left.is_copied() ? 1 : 3)) + (columns * right_reads)) * size / 64;
  const double block = std::max(rows * columns * size / 2048, reads);
  return std::max(down * across * block * groups_per_gpu_core, gpu_latency * size / 32);
}

}  // namespace

int resident_groups(const DeviceTraits& target) {
  return target.cores * (target.is_cpu ? 1 : groups_per_gpu_core);
}

double cycles_of(const Candidate& candidate) {
  const auto& [target, arithmetic, recipe, operands, items, k] = candidate;
  const Rates& rates = target.is_cpu ? cpu_rates : gpu_rates;
  const double vectors_at_once = real(Index{target.cores} * target.lanes_of(arithmetic.real_type));
  double cycles = 0;
  for (int side = 0; side < 2; ++side) {
    const Supply& supply = recipe.supplies[side];
    if (!supply.is_copied()) continue;
    const TaskOperand& operand = *operands[side];
    double slowness = is_wide_float(type_of_array(operand.codes)) && !operand.is_scaled() ? 1 : 4;
    // Such a copy goes out to a CPU's memory, and comes back from there.
    if (target.is_cpu && supply.copy_bytes > 8 * mebibyte) slowness += 2;
    cycles += rates.launch + (real(supply.copy_bytes) * 8 / supply.array.bits * rates.copy *
                              slowness / vectors_at_once);
  }

  // The average tile, since those at the edges are smaller.
  const auto blocks_in_tile = [](Index size, Index tile, Index block) {
    return real((size / tile * ceil_div(tile, block)) + ceil_div(size % tile, block)) /
           real(ceil_div(size, tile));
  };
  const double down = blocks_in_tile(operands[0]->lines, recipe.tile_rows, recipe.shape.rows);
  const double across =
      blocks_in_tile(operands[1]->lines, recipe.tile_columns, recipe.shape.columns());
  // Each tile also brings its lines in from further away.
  const double fetching = ((down * recipe.shape.rows) + (across * recipe.shape.columns())) / 8;
  const double per_k = fetching + (target.is_cpu ? cpu_cycles(candidate, down, across)
                                                 : gpu_cycles(candidate, down, across));
  const WorkSplit& split = recipe.split;
  double depth = real(ceil_div(split.whole_tiles, split.workers)) * real(k + 16);
  if (split.sharers > 0) {
    depth += real(std::min(
        ceil_div(split.shared_tiles() * split.chunks, split.sharers) * recipe.chunk_depth, k));
  }
  cycles += depth * per_k * std::max(real(split.workers) / resident_groups(target), 1.0);

  const Index slots = (recipe.is_direct ? split.shared_tiles() : split.tiles) + (split.sharers / 4);
  if (slots == 0) return cycles;
  return cycles + rates.launch +
         (real(slots * recipe.tile_rows * recipe.tile_columns) * rates.finish / vectors_at_once);
}

}  // namespace tilemul::opencl
