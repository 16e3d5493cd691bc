// One worker's loops over a tile: spans, blocks of B, and strips of A. For each block it stages,
// prefetches, multiplies and finishes.
#pragma once

#include <cstddef>

#include "cpu/finish/in_kernel.hpp"
#include "cpu/plan/plan.hpp"
#include "cpu/stage/stager.hpp"

namespace tilemul::cpu {

class BlockLoop {
 public:
  /// `workspace` is the aligned start of the whole workspace.
  BlockLoop(const Plan& plan, const Problem& problem, const Pointers& data, std::byte* workspace,
            int worker);
  BlockLoop(const BlockLoop&) = delete;
  BlockLoop& operator=(const BlockLoop&) = delete;
  ~BlockLoop() = default;

  /// Computes a tile over all of K and writes it to C.
  void whole_tile(const Tile& whole);

  /// All that `Plan::is_one_block` and a single worker leave to do.
  static void run_alone(const Plan& plan, const Problem& problem, const Pointers& data,
                        std::byte* workspace);

  /// Computes a piece of a shared tile into this worker's slots.
  void publish(const Tile& shared, const Piece& piece);

  /// Packs these rows of one block of the shared A.
  void stage_shared_a(Range rows, Index number);

 private:
  /// One block of B. Blocks start at multiples of their depth, which `number` counts.
  struct Block {
    Range depth;
    Range columns;
    Index number;
  };

  /// Where one block's sums come from and go, from the tile's first row.
  struct Buffers {
    Rows chains;
    Rows addend;
    Rows out;
    /// Whether they are complete, and go on through the epilogue to C.
    bool finishes;
  };

  void one_block(const Tile& whole);
  /// Sums `depth`, which lies within one span, into `target`, or into C if that is null.
  void sum(Range depth, Rows target);
  [[nodiscard]] Block block_at(Range depth, Index number, Index column) const;
  /// The block after `block`; its depth is empty if there is none.
  [[nodiscard]] Block block_after(const Block& block, Range depth) const;
  [[nodiscard]] Buffers buffers_of(const Block& block, Range depth, Rows target) const;
  /// The rows that pass over a block together, from `row` on.
  [[nodiscard]] Range strip_at(Index row) const;
  /// With `One`, a tile is a single block, and a tiny product is spared all else.
  template <bool One>
  [[gnu::always_inline]] inline void multiply_block(const Block& block, const Block& next,
                                                    const Buffers& buffers);
  template <bool One>
  [[gnu::always_inline]] inline void multiply_strip(Range rows, const Block& block,
                                                    const Buffers& buffers, const Cover& cover,
                                                    Walk& walk, const std::byte* b,
                                                    BlockInputs& inputs);
  /// Multiplies the tile's first rows by B in place, and returns where the others start.
  Index copy_on_the_way(const Block& block, const Buffers& buffers);

  [[nodiscard]] Rows packed_a(Index row, const Block& block) const;
  [[nodiscard]] bool has_packed_a(const Block& block) const;
  template <bool One>
  [[gnu::always_inline]] inline const std::byte* supply_a(Range rows, const Block& block);
  const std::byte* supply_b(const Block& block);
  const Cover& cover(Index rows, Index columns);
  /// Aims the prefetcher at what follows these rows.
  void prefetch(Range rows, const Block& block, const Block& next, Index tiles);

  const Plan& plan_;
  const Problem& problem_;
  const Passes& passes_;
  const Blocking& blocking_;
  const WorkspaceLayout& layout_;
  std::byte* workspace_;
  std::byte* scratch_;
  const Pointers& data_;
  Pointers item_;
  Tile tile_;
  /// The number of the first block that is being summed.
  Index first_block_ = 0;
  /// Where the block that is staged came from, if it can be used again.
  const std::byte* staged_from_ = nullptr;

  Walk walk_;
  Stager stager_;
  KernelFinish finish_;
  Prefetcher prefetcher_;
  Cover cover_;
};

}  // namespace tilemul::cpu
