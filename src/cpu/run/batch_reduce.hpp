// Batch-reduce on blocks that the float kernels can read as they lie.
#pragma once

#include "cpu/plan/blocking.hpp"

namespace tilemul::cpu {

class BatchReduce {
 public:
  /// `block` is the product of one pair of blocks.
  BatchReduce(const Problem& block, const Request& request);
  BatchReduce(BatchReduce&&) = delete;

  [[nodiscard]] bool takes(Index count) const { return count <= most_blocks_; }

  /// `a` and `b` are the first blocks. It runs under the default float modes.
  [[gnu::always_inline]] void run(const BlockList& blocks, const std::byte* a, const std::byte* b,
                                  std::byte* c) const {
    BlockInputs inputs = inputs_;
    inputs.blocks = &blocks;
    const bool is_short = blocks.count > 0 && blocks.count <= most_short_blocks_;
    (is_short ? short_cover_ : cover_).run(walk_, a, b, c, &inputs);
  }

 private:
  Index most_blocks_ = -1;
  /// As many as make one chunk, if there are kernels for that.
  Index most_short_blocks_ = 0;
  Finish finish_;
  /// Copying these is faster than clearing them.
  BlockInputs inputs_;
  Walk walk_{};
  Cover cover_{};
  Cover short_cover_{};
};

/// Applies the epilogue of `problem` to `sums`, which are left as they are.
void finish_copy(const Passes& passes, const Problem& problem, const Pointers& data,
                 const std::byte* sums, const MatrixLayout& layout);

}  // namespace tilemul::cpu
