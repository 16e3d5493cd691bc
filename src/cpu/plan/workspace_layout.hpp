// Where each buffer of a tiled product lies in its workspace.
#pragma once

#include "cpu/plan/blocking.hpp"
#include "cpu/plan/tiling.hpp"

namespace tilemul::cpu {

/// The workspace: a shared part, then one equal part per worker. Members are byte offsets.
struct WorkspaceLayout {
  /// The queues of whole tiles come first, then a count of finished chunks per shared tile.
  Index progress;
  Index shared_a;
  /// Each shared tile's sum over the rounds so far.
  Index carried;
  Index first_worker;
  Index worker_stride;

  /// Within a worker's part; staged B, or the panel kernels' buffers, come first.
  Index staged_a;
  Index chains;
  Index sums;
  /// The current span's sums, when there is more than one span.
  Index span_sums;
  Index partials;

  Index shared_a_stride;
  Index staged_a_stride;
  /// From panel to panel; zero if staged B is plain rows.
  Index staged_b_panel_stride;
  Index staged_b_row_stride;
  Index sums_stride;
  /// Of the sum of all spans, which may be wider.
  Index totals_stride;
  /// Sums that never leave their worker lie block by block, so that each is one run of memory.
  Index block_sums_stride;
  Index block_sums_bytes;
  /// One tile of sums.
  Index slot_bytes;
  /// Includes room to align the start.
  Index total;

  /// Lets plans of one tiling run in the workspace of the one that needs most.
  void share_with(const WorkspaceLayout& largest) {
    partials = largest.partials;
    worker_stride = largest.worker_stride;
    total = largest.total;
  }
};

/// Whether staged A is kept for all of a tile's rows, because several blocks of columns use it.
inline bool keeps_staged_a(const Blocking& blocking, const TileGrid& grid) {
  return !blocking.depth_first && grid.columns.largest() > blocking.columns;
}

WorkspaceLayout lay_out_workspace(const Problem& problem, const KernelSet& set,
                                  const Blocking& blocking, const Tiling& tiling, Index tile_rows);

}  // namespace tilemul::cpu
