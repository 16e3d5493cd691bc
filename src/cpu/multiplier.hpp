// One worker's loops over the blocks of a tile: stage, prefetch, multiply, finish.
#pragma once

#include <cstddef>

#include "cpu/stage.hpp"
#include "cpu/tiled_plan.hpp"

namespace tilemul::cpu {

class Multiplier {
 public:
  /// `workspace` is the aligned start of the whole workspace.
  Multiplier(const TiledPlan& plan, const Pointers& data, std::byte* workspace, int worker);

  /// Computes a tile over all of K and writes it to C.
  void whole_tile(Index number);

  /// Computes a piece of a shared tile into this worker's slots.
  void publish(const Piece& piece);

 private:
  /// One block of B.
  struct Block {
    Range depth;
    Range columns;
  };

  /// Where one block's sums come from and go, from the tile's first row.
  struct Buffers {
    Rows chains;
    Rows addend;
    Rows out;
    /// Whether they are complete, and go on through the epilogue to C.
    bool finishes;
  };

  void select(Index number);
  /// Sums `depth`, which lies within one span, into `target`, or into C if that is null.
  void sum(Range depth, Rows target);
  /// The rows that pass over a block together, from `row` on.
  [[nodiscard]] Range strip_at(Index row) const;
  [[nodiscard]] Block block_at(Range depth, Index k, Index column) const;
  /// The block after `block`; its depth is empty if there is none.
  [[nodiscard]] Block block_after(const Block& block, Range depth) const;
  [[nodiscard]] Buffers buffers_of(const Block& block, Range depth, Rows target) const;
  void multiply_block(const Block& block, const Block& next, const Buffers& buffers);
  /// Aims the prefetcher at what follows these rows; null if nothing is prefetched.
  Prefetcher* prefetch(Range rows, const Block& block, const Block& next);
  const std::byte* supply_a(Range rows, const Block& block);
  const std::byte* supply_b(const Block& block);
  void prefetch_a(Range rows, const Block& block, const Block& next, Index turns);
  void cover(Index rows, Index columns);

  const TiledPlan& plan_;
  const Problem& problem_;
  const Blocking& blocking_;
  const WorkspaceLayout& layout_;
  const TileGrid& grid_;
  Pointers data_;
  std::byte* shared_a_;
  std::byte* scratch_;
  bool keeps_a_;
  bool stores_directly_;
  ColumnLayout b_columns_;
  Walk walk_;

  Tile tile_;
  Pointers item_;
  Source a_;
  Source b_;

  Index covered_rows_ = 0;
  Index covered_columns_ = 0;
  Cover cover_;
  Prefetcher prefetcher_;
};

}  // namespace tilemul::cpu
