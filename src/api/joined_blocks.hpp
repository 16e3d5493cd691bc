// Copies of some blocks, joined along K into one operand.
#pragma once

#include <cstddef>

#include "cpu/kernels/kernel.hpp"
#include "format/matrix.hpp"

namespace tilemul {

/// Blocks and the result are [K, N], so a left operand goes through transposed. The copy keeps the
/// blocks' type and, where it can, their layout.
class JoinedBlocks {
 public:
  JoinedBlocks(const ConstView& block, Index count);

  /// A whole number of cache lines.
  [[nodiscard]] Index bytes() const { return bytes_; }
  [[nodiscard]] ConstView view(const std::byte* memory) const;

  /// Block i is `offsets[i]` from `first`.
  void copy(const cpu::Isa& isa, const std::byte* first, const cpu::BlockOffsets& offsets,
            std::byte* memory) const;

 private:
  const ConstView& block_;
  Index count_;
  Index depth_;
  Index columns_;
  MatrixLayout from_;
  MatrixLayout to_;
  Index bytes_;
};

}  // namespace tilemul
