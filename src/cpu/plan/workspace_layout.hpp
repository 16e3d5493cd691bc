// Where each buffer of a product lies in its workspace.
#pragma once

#include <algorithm>

#include "cpu/plan/tiling.hpp"
#include "cpu/stage/buffers.hpp"

namespace tilemul::cpu {

/// The workspace: a shared part, then one equal part per worker. Members are byte offsets.
struct WorkspaceLayout {
  /// The queues of whole tiles come first, then a count of finished chunks per shared tile.
  Index progress = 0;
  Index shared_a = 0;
  /// Each shared tile's sum over the rounds so far.
  Index carried = 0;
  Index first_worker = 0;
  Index worker_stride = 0;

  /// Within a worker's part, after the staging buffers.
  StagingBuffers staging;
  Index staged_a = 0;
  Index finish = 0;
  Index finish_bytes = 0;
  Index chains = 0;
  Index sums = 0;
  /// The current span's sums, when there is more than one span.
  Index span_sums = 0;
  Index partials = 0;

  /// One block of A, shared or staged. A worker keeps all of a tile's rows if several blocks of
  /// columns use them, and in a depth-first nest then a block for each depth.
  PackedA a;
  bool keeps_a = false;
  Index sums_stride = 0;
  /// Of the sum of all spans, which may be wider.
  Index totals_stride = 0;
  /// Sums that never leave their worker lie block by block, so that each is one run of memory.
  Index block_sums_stride = 0;
  Index block_sums_bytes = 0;
  /// One tile of sums.
  Index slot_bytes = 0;
  /// Includes room to align the start; zero if no workspace is needed.
  Index total = 0;

  [[nodiscard]] Index start_of(int worker) const { return first_worker + (worker * worker_stride); }

  /// Gives each worker `bytes`, from `first_worker` on.
  void place_workers(int workers, Index bytes) {
    // The hardware would prefetch the lines that the next worker is writing: within a page, and
    // many panels on from where a packer has stepped through them.
    const Index gap = std::clamp(2 * bytes, 4 * kibibyte, 256 * kibibyte);
    worker_stride = bytes + (workers > 1 ? gap : 0);
    total = first_worker + (workers * worker_stride) + cache_line;
  }
};

/// For the tiles that have up to `tile_rows`.
WorkspaceLayout lay_out_workspace(const Problem& problem, const KernelSet& set,
                                  const Blocking& blocking, const Tiling& tiling, Index tile_rows);

}  // namespace tilemul::cpu
