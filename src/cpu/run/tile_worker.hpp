// One worker's tiles and pieces of tiles, cut into spans. A subclass does the multiplying.
#pragma once

#include <cstddef>

#include "cpu/plan/tiled_plan.hpp"

namespace tilemul::cpu {

class TileWorker {
 public:
  /// `workspace` is the aligned start of the whole workspace.
  TileWorker(const TiledPlan& plan, const Pointers& data, std::byte* workspace, int worker);
  TileWorker(const TileWorker&) = delete;
  TileWorker& operator=(const TileWorker&) = delete;
  virtual ~TileWorker() = default;

  /// Computes a tile over all of K and writes it to C.
  void whole_tile(const Tile& whole);

  /// Computes a piece of a shared tile into this worker's slots.
  void publish(const Tile& shared, const Piece& piece);

 protected:
  /// Sums `depth`, which lies within one span, into `target`, or into C if that is null.
  virtual void sum(Range depth, Rows target) = 0;

  /// Applies the epilogue to a block of the sums of one span.
  void finish(Rows sums, Range rows, Range columns) const;

  const TiledPlan& plan_;
  const Problem& problem_;
  const Passes& passes_;
  const Blocking& blocking_;
  const WorkspaceLayout& layout_;
  std::byte* scratch_;
  Tile tile_;
  Pointers item_;

 private:
  Pointers data_;
};

}  // namespace tilemul::cpu
