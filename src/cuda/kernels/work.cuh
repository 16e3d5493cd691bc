// Which tile and which k a block takes next. One thread walks the schedule, in shared memory, so
// that it costs the others no registers.
#pragma once

#include "cuda/jobs.hpp"
#include "format/summation.hpp"

namespace tilemul::cuda {

/// At most one span of one tile.
struct Work {
  Tile tile;
  Range depth;
  /// Where a partial sum goes, or negative if this block computes the whole tile.
  Index slot;
  /// Whether the block's running total holds earlier spans, and whether later ones will join it.
  bool continues;
  bool is_continued;
};

class WorkQueue {
 public:
  __device__ WorkQueue(const Job& job, int worker)
      : job_(job), cursor_(job.split, worker, 0), worker_(worker), next_tile_(worker) {}

  /// False when nothing is left. `last` is the work before it.
  __device__ __noinline__ bool take(Work& work, const Work& last) {
    const Range all{0, job_.k};
    if (last.is_continued) {
      work = {last.tile, all.slice(last.depth.end, span_depth), -1, true, false};
    } else {
      // Neighbouring tiles run at the same time, and so find each other's operands in L2.
      Piece piece{next_tile_, {0, job_.split.chunks}};
      next_tile_ += job_.split.workers;
      if (piece.tile >= job_.split.whole_tiles) {
        if (!cursor_.next()) return false;
        piece = cursor_.piece();
      }
      const Range depth =
          all.slice(piece.chunks.begin * job_.chunk_depth, piece.chunks.size() * job_.chunk_depth);
      work = {job_.grid.tile(piece.tile), depth.slice(depth.begin, span_depth),
              piece.partials > 0 ? (worker_ * job_.slots) + piece.slot : -1, false, false};
    }
    work.is_continued = work.slot < 0 && work.depth.end < job_.k;
    return true;
  }

 private:
  const Job& job_;
  Cursor cursor_;
  int worker_;
  Index next_tile_;
};

}  // namespace tilemul::cuda
