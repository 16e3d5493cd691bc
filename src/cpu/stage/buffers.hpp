// The sizes of the buffers in which a kernel's operands are staged.
#pragma once

#include "cpu/stage/segments.hpp"

namespace tilemul::cpu {

/// Rows at an offset in a worker's scratch memory.
struct Buffer {
  Index offset = 0;
  Index stride = 0;

  [[nodiscard]] Rows in(std::byte* scratch) const { return {scratch + offset, stride}; }
};

/// Some rows of A over one block's depth, in a kernel's format.
struct PackedA {
  Index stride = 0;
  /// Where the terms lie in each row; zero if there are none.
  Index terms = 0;
  Index term_bytes = sizeof(RowTerms);
  Index bytes = 0;

  PackedA() = default;
  PackedA(const Problem& problem, const KernelSet& set, const Kernel& kernel, Index rows,
          Index depth);
};

/// A is made ready for its packer this many rows at a time: a cache line of transposed f32.
inline constexpr Index decoded_rows = 16;
/// Bytes of A that lie along M are transposed a cache line at a time.
inline constexpr Index transposed_rows = cache_line;

/// The buffers for one block of B, and for what the packers work with.
struct StagingBuffers {
  /// B's floats lie in panels that are `b.stride` apart, or in plain rows if that is zero.
  Buffer b;
  Index b_row_stride = 0;
  /// Words on their way to being widened: as many panels at a time as fit L1.
  Buffer words;
  Index word_panels = 0;
  Buffer column_terms;
  Buffer b_scales;
  Buffer b_zero_points;
  Buffer a_bytes{};
  Buffer a_codes;
  Buffer a_scales;
  Buffer a_zero_points;
  Index segments = 0;
  /// Whether blocks of the same depth have the same segments, wherever they start.
  bool repeats_segments = false;
  Index bytes = 0;

  StagingBuffers() = default;
  /// Decoded floats are `in_panels` as wide as the main tile, or else in plain rows.
  StagingBuffers(const Problem& problem, const KernelSet& set, const Kernel& kernel, Index depth,
                 Index columns, bool stages_b, bool in_panels);

  [[nodiscard]] Destination floats_in(std::byte* scratch, const Passes& passes) const {
    const Rows rows{scratch + b.offset, b_row_stride};
    return b.stride == 0 ? passes.contiguous(rows) : Destination{rows, b.stride};
  }
};

}  // namespace tilemul::cpu
