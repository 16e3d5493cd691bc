// Decoding a block of a matrix of any type and layout into f32 or f64.
#pragma once

#include <cstddef>

#include "cpu/kernels/passes.hpp"
#include "cpu/kernels/prefetch.hpp"
#include "format/matrix.hpp"

namespace tilemul::cpu {

/// One matrix in memory, and how to decode it.
struct Source {
  const std::byte* data;
  MatrixLayout layout;
  Encoding encoding;

  [[nodiscard]] const std::byte* at(Index row, Index column) const {
    return data + layout.offset(row, column);
  }
  [[nodiscard]] Source transposed() const { return {data, layout.transposed(), encoding}; }
};

inline Source source_of(const std::byte* data, const MatrixLayout& layout) {
  return {data, layout, encoding_of(layout.type)};
}

/// Columns that are packed must start at a whole vector. Others that are cut into blocks may start
/// anywhere, but the target's rows then need a vector to spare.
void decode(const Passes& passes, const Source& source, Range rows, Range columns,
            const Destination& target);

/// Writes the block with contiguous rows.
inline void decode_rows(const Passes& passes, const Source& source, Range rows, Range columns,
                        Rows target) {
  decode(passes, source, rows, columns, passes.contiguous(target));
}

/// The memory that holds the block; empty if it is too scattered to be worth prefetching.
Region region_of(const Source& source, Range rows, Range columns);

/// A stride for buffer rows of `bytes`: whole cache lines, and never a large power of two, which
/// would put all rows into the same few cache sets.
constexpr Index padded_stride(Index bytes) {
  const Index lines = ceil_div(bytes, cache_line);
  return (lines >= 4 ? lines | 1 : lines) * cache_line;
}

/// Scratch memory on the stack. A few of them at once must fit a stack of 64 KiB.
template <Index Bytes>
struct alignas(cache_line) StackBuffer {
  static constexpr Index size = Bytes;
  std::array<std::byte, Bytes> bytes;

  [[nodiscard]] Rows rows(Index stride) { return {bytes.data(), stride}; }
};

}  // namespace tilemul::cpu
