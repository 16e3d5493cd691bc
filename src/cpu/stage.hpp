// Staging: decoding a block of any operand into a buffer that the kernels read at full speed.
#pragma once

#include <cstddef>

#include "cpu/kernel.hpp"
#include "problem/problem.hpp"

namespace tilemul::cpu {

/// One matrix in memory, and how to decode it.
struct Source {
  const std::byte* data;
  MatrixLayout layout;
  Encoding encoding;

  [[nodiscard]] const std::byte* at(Index row, Index column) const {
    return data + layout.offset(row, column);
  }
};

/// A or B of one product.
inline Source source_of(const Tensor& operand, const std::byte* data, const Problem& problem) {
  return {data, operand, encoding_of(operand.type, problem.precision)};
}

/// Writes the block with contiguous rows, each padded to a whole number of vectors.
void stage_rows(const KernelSet& set, const Source& source, Range rows, Range columns, Rows target);

/// Writes the block in panels as wide as the main register tile.
void stage_panels(const KernelSet& set, const Source& source, Range rows, Range columns,
                  std::byte* target, Index panel_stride);

/// The memory that holds the block; empty if it is too scattered to be worth prefetching.
Region region_of(const Source& source, Range rows, Range columns);

/// A stride for buffer rows of `bytes`: whole cache lines, and never a large power of two, which
/// would put all rows into the same few cache sets.
constexpr Index padded_stride(Index bytes) {
  const Index lines = ceil_div(bytes, cache_line);
  return (lines >= 4 ? lines | 1 : lines) * cache_line;
}

}  // namespace tilemul::cpu
