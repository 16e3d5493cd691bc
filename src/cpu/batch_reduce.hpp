// Batch-reduce on blocks that the float kernels can read as they lie.
#pragma once

#include "cpu/blocking.hpp"
#include "cpu/request.hpp"

namespace tilemul::cpu {

class BatchReduce {
 public:
  /// `block` is the product of one pair of blocks.
  BatchReduce(const Problem& block, const Request& request);

  [[nodiscard]] bool takes(Index count) const { return count <= most_blocks_; }

  /// `a` and `b` are the first blocks. It runs under the default float modes.
  [[gnu::always_inline]] void run(Index count, const std::byte* a, const BlockOffsets& a_offsets,
                                  const std::byte* b, const BlockOffsets& b_offsets,
                                  std::byte* c) const {
    if (count == 1 && has_plain_) {
      plain_.run(walk_, a, b, c, nullptr);
      return;
    }
    Walk walk = walk_;
    walk.depth *= count;
    const BlockList blocks{walk_.depth, a_offsets, b_offsets};
    const Extras extras{.finish = finish_.beta != 0 ? &finish_ : nullptr,
                        .blocks = walk.depth > walk_.depth ? &blocks : nullptr};
    cover_.run(walk, a, b, c, &extras);
  }

 private:
  Index most_blocks_ = -1;
  bool has_plain_ = false;
  Finish finish_;
  Walk walk_{};
  Cover cover_{};
  /// For a lone block with nothing more to do.
  Cover plain_{};
};

/// Applies the epilogue of `problem` to `sums`, which are left as they are.
void finish_copy(const Passes& passes, const Problem& problem, const Pointers& data,
                 const std::byte* sums, const MatrixLayout& layout);

}  // namespace tilemul::cpu
