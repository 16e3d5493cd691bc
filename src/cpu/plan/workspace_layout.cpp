// Sizes each buffer of a product exactly.
#include "cpu/plan/workspace_layout.hpp"

#include <algorithm>

#include "cpu/finish/in_kernel.hpp"

namespace tilemul::cpu {
namespace {

/// A narrow or small block of B stays in plain rows, where tiles of any width can read it.
bool is_staged_in_panels(const Problem& problem, const KernelSet& set, const Blocking& blocking,
                         Index depth, Index columns) {
  if (blocking.copying != nullptr || blocking.nest == Nest::deep_blocks) return true;
  if (blocking.vectors != set.main_vectors || !blocking.resident.empty()) return false;
  // A transposition would store a vector in each of many rows, and is faster if they lie together.
  if (runs_down_columns(problem.b) && columns > std::max<Index>(2 * set.main_columns(), 64))
    return true;
  return columns > std::min<Index>(3 * set.main_columns(), 96) &&
         columns * depth * set.element() > 64 * kibibyte;
}

/// The stride at which a short A's rows touch, where that makes staging much cheaper; or zero. Only
/// the shallow kernel reads nothing past a row.
Index dense_stride(const Problem& problem, const KernelSet& set, const Blocking& blocking) {
  const Kernel& kernel = *blocking.kernel;
  const Tensor& a = problem.a;
  if (kernel.access != Access::words || blocking.whole == nullptr || !kernel.reads_tail ||
      traits_of(kernel.a).type != a.type)
    return 0;
  const Index bytes = problem.k * set.a_bytes(kernel);
  if (a.rows_contiguous()) return a.row_stride == bytes ? bytes : 0;
  const Index words = ceil_div(bytes, word_bytes);
  const bool interleaves =
      a.columns_contiguous() && (words == 1 || set.passes->interleaver(words) != nullptr);
  return interleaves ? words * word_bytes : 0;
}

}  // namespace

WorkspaceLayout lay_out_workspace(const Problem& problem, const KernelSet& set,
                                  const Blocking& blocking, const Tiling& tiling, Index tile_rows) {
  const WorkSplit& split = tiling.split;
  const Kernel& kernel = *blocking.kernel;
  const Index tile_columns = tiling.grid.columns.largest();
  const Index block_rows = std::min(blocking.rows, tile_rows);
  const Index block_columns = std::min(blocking.columns, tile_columns);
  const Index block_depth = std::min(blocking.depth, problem.k);
  const bool is_direct = stores_directly(problem, kernel);

  WorkspaceLayout layout;
  layout.sums_stride = sums_stride(set, tile_columns);
  layout.slot_bytes = tiling.grid.rows.largest() * layout.sums_stride;
  const Index widening = type_of_totals(problem) == type_of_sums(problem) ? 1 : 2;
  layout.totals_stride = widening * layout.sums_stride;
  layout.block_sums_stride = sums_stride(set, block_columns);
  layout.block_sums_bytes = tile_rows * layout.block_sums_stride;
  const bool in_panels = is_staged_in_panels(problem, set, blocking, block_depth, block_columns);
  const bool stages_b = blocking.b == Supply::staged;
  layout.staging = {problem, set, kernel, block_depth, block_columns, stages_b, in_panels};
  layout.keeps_a = blocking.a == Supply::staged && tile_columns > block_columns;
  Index a_blocks = 1;
  if (blocking.a == Supply::shared) {
    layout.a = {problem, set, kernel, problem.m, block_depth};
    a_blocks = ceil_div(problem.k, blocking.depth);
  } else if (blocking.a == Supply::staged) {
    layout.a = {problem, set, kernel, layout.keeps_a ? tile_rows : block_rows, block_depth};
    if (const Index dense = layout.keeps_a ? 0 : dense_stride(problem, set, blocking)) {
      layout.a.stride = dense;
      layout.a.bytes = round_up(block_rows, panel_width) * layout.a.stride;
    }
    // A span's first block may be a short one.
    if (layout.keeps_a && blocking.depth_first)
      a_blocks = ceil_div(std::min(problem.k, span_depth + blocking.depth), blocking.depth);
  }

  Index end = 0;
  const auto reserve = [&](bool needed, Index bytes) {
    const Index start = end;
    if (needed) end += round_up(bytes, cache_line);
    return start;
  };
  reserve(true, split.workers * cache_line);
  layout.progress = reserve(true, split.shared_tiles() * cache_line);
  layout.shared_a = reserve(blocking.a == Supply::shared, a_blocks * layout.a.bytes);
  layout.carried = reserve(split.rounds() > 1 || widening > 1,
                           split.shared_tiles() * widening * layout.slot_bytes);
  layout.first_worker = end;

  end = layout.staging.bytes;
  layout.staged_a = reserve(blocking.a == Supply::staged, a_blocks * layout.a.bytes);
  if (is_direct)
    layout.finish_bytes = KernelFinish::scratch_bytes(problem, std::max(tile_rows, tile_columns));
  layout.finish = reserve(true, layout.finish_bytes);
  layout.chains = reserve(blocking.depth < chunk_depth, layout.slot_bytes);
  Index one_span_bytes = is_direct ? 0 : block_rows * layout.block_sums_stride;
  if (problem.k > blocking.depth) {
    one_span_bytes = (blocking.depth_first ? 1 : ceil_div(tile_columns, block_columns)) *
                     layout.block_sums_bytes;
  }
  const bool spans = problem.k > span_depth_of(problem);
  // Needed even if every tile is shared, since one worker's range may cover a whole tile.
  layout.sums = reserve(true, spans ? widening * layout.slot_bytes : one_span_bytes);
  layout.span_sums = reserve(spans, layout.slot_bytes);
  layout.partials = reserve(true, most_partials(split) * layout.slot_bytes);
  if (end > 0 || split.is_stolen_from() || blocking.a == Supply::shared)
    layout.place_workers(split.workers, end);
  return layout;
}

}  // namespace tilemul::cpu
