// One worker's loops over the blocks of a tile, for the float kernels: stage, prefetch, multiply,
// finish.
#pragma once

#include <cstddef>

#include "cpu/run/tile_worker.hpp"
#include "cpu/stage/dequantize.hpp"

namespace tilemul::cpu {

class Multiplier final : public TileWorker {
 public:
  Multiplier(const TiledPlan& plan, const Pointers& data, std::byte* workspace, int worker);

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

  void sum(Range depth, Rows target) override;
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

  std::byte* shared_a_;
  bool keeps_a_;
  bool stores_directly_;
  ColumnLayout b_columns_;
  Walk walk_;

  Operand a_{};
  Operand b_{};

  Index covered_rows_ = 0;
  Index covered_columns_ = 0;
  Cover cover_;
  Prefetcher prefetcher_;
};

}  // namespace tilemul::cpu
