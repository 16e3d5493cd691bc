// Sizes each buffer of a tiled product exactly.
#include "cpu/plan/workspace_layout.hpp"

#include <algorithm>

#include "cpu/finish/sums.hpp"
#include "cpu/plan/panel_blocking.hpp"
#include "cpu/stage/decode.hpp"

namespace tilemul::cpu {

WorkspaceLayout lay_out_workspace(const Problem& problem, const KernelSet& set,
                                  const Blocking& blocking, const Tiling& tiling, Index tile_rows) {
  const WorkSplit& split = tiling.split;
  const Index element = set.element();
  const Index tile_columns = tiling.grid.columns.largest();
  const Index block_rows = std::min(blocking.rows, tile_rows);
  const Index block_columns = std::min(blocking.columns, tile_columns);
  const Index block_depth = std::min(blocking.depth, problem.k);

  WorkspaceLayout layout;
  layout.sums_stride = sums_stride(set, tile_columns);
  layout.slot_bytes = tiling.grid.rows.largest() * layout.sums_stride;
  const Index widening = size_of(type_of_totals(problem)) / element;
  layout.totals_stride = widening * layout.sums_stride;
  layout.block_sums_stride = sums_stride(set, block_columns);
  layout.block_sums_bytes = tile_rows * layout.block_sums_stride;
  layout.shared_a_stride = padded_stride(problem.k * element);
  layout.staged_a_stride = padded_stride(block_depth * element);
  // A narrow or small block stays in plain rows, where tiles of any width can read it.
  const bool in_panels = block_columns > 3 * set.tile_columns() &&
                         block_columns * block_depth * element > 64 * kibibyte;
  const Index panel_columns = in_panels ? set.tile_columns() : block_columns;
  layout.staged_b_row_stride =
      in_panels ? panel_columns * element : padded_stride(block_columns * element);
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
  layout.carried = reserve(split.rounds() > 1 || widening > 1,
                           split.shared_tiles() * widening * layout.slot_bytes);
  layout.first_worker = end;

  end = 0;
  const bool floats = blocking.panel_family == nullptr;
  if (!floats) reserve(true, PanelBuffers(problem, blocking, tile_rows, tile_columns).total);
  reserve(floats && blocking.b == Supply::staged,
          ceil_div(block_columns, panel_columns) * panel_bytes);
  const Index staged_rows = keeps_staged_a(blocking, tiling.grid) ? tile_rows : block_rows;
  layout.staged_a =
      reserve(floats && blocking.a == Supply::staged, staged_rows * layout.staged_a_stride);
  layout.chains = reserve(blocking.depth < chunk_depth, layout.slot_bytes);
  const Index blocks = blocking.depth_first ? 1 : ceil_div(tile_columns, block_columns);
  Index one_span_bytes = floats ? blocks * layout.block_sums_bytes : layout.slot_bytes;
  if (problem.k <= blocking.depth) {
    one_span_bytes = (floats ? block_rows : tile_rows) * layout.block_sums_stride;
  }
  const bool spans = problem.k > span_depth_of(problem);
  // Needed even if every tile is shared, since one worker's range may cover a whole tile.
  layout.sums = reserve(true, spans ? widening * layout.slot_bytes : one_span_bytes);
  layout.span_sums = reserve(spans, layout.slot_bytes);
  layout.partials = reserve(true, most_partials(split) * layout.slot_bytes);
  layout.worker_stride = end + cache_line;
  layout.total = layout.first_worker + (split.workers * layout.worker_stride) + cache_line;
  return layout;
}

}  // namespace tilemul::cpu
