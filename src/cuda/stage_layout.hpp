// One operand's part of a pipeline stage, in shared memory.
//
// A stage keeps the order that the operand has in memory, so it is a few rows of contiguous bytes:
// one for each line, or one for each `Feed::unit` of K. The 16-byte pieces of a row are permuted so
// that the same piece of eight consecutive rows covers all 32 banks.
#pragma once

#include <array>
#include <bit>

#include "base/arithmetic.hpp"

namespace tilemul::cuda {

/// Asynchronous copies move this many bytes, between addresses that are multiples of it.
inline constexpr int piece_bytes = 16;

inline constexpr int swizzled_bits = 0x70;

/// The row's low bits go in reverse, so that four rows also keep pairs of pieces apart.
constexpr int swizzled(int row, int byte, int row_bytes) {
  const int key = ((row & 1) << 6) | ((row & 2) << 4) | ((row & 4) << 2);
  return (row * row_bytes) + (byte ^ (key & (row_bytes - 1)));
}

/// Where a byte of K of one line lies, in a stage of `lines` lines that are `depth_bytes` deep.
constexpr int stage_offset(int lines, int depth_bytes, int unit, int line, int byte) {
  if (unit == 0) return swizzled(line, byte, depth_bytes);
  const int shift = unit == 8 ? 3 : unit / 2;
  return swizzled(byte >> shift, (line * unit) + (byte & (unit - 1)), lines * unit);
}

/// The offset of the sum of two positions that have no bit in common, from their own offsets. If
/// the second is a constant, all but three of its bits fold into the instruction.
constexpr int combined(int offset, int constant) {
  return (offset ^ (constant & swizzled_bits)) + (constant & ~swizzled_bits);
}

/// How a block's threads fill a stage, in passes of one piece each. It is worked out on the host,
/// so that the main loop reads it from the kernel's constants and keeps none of it in registers.
struct StageWalk {
  static constexpr int most_passes = 8;

  Index pass_step;
  Index stage_step;
  int passes;
  /// The logarithms of a row's bytes, and of the unit.
  int row_shift;
  int unit_shift;
  int rows_per_stage;
  int bytes_per_stage;
  /// For each pass: how far down it starts, and what that does to the swizzle.
  std::array<int, most_passes> rows;
  std::array<int, most_passes> keys;
  int last_row;
};

/// `unit` and `stride` are the operand's `Feed`'s.
constexpr StageWalk walk_of(int lines, int depth_bytes, int threads, int unit, Index stride) {
  const bool along = unit == 0;
  const int row_bytes = along ? depth_bytes : lines * unit;
  const int rows_per_pass = threads * piece_bytes / row_bytes;
  StageWalk walk{};
  walk.passes = lines * depth_bytes / piece_bytes / threads;
  walk.row_shift = std::countr_zero(static_cast<unsigned>(row_bytes));
  walk.unit_shift = along ? 0 : std::countr_zero(static_cast<unsigned>(unit));
  walk.rows_per_stage = along ? 0 : depth_bytes / unit;
  walk.bytes_per_stage = along ? depth_bytes : 0;
  walk.pass_step = rows_per_pass * stride;
  walk.stage_step = (walk.rows_per_stage * stride) + walk.bytes_per_stage;
  for (int pass = 0; pass < walk.passes; ++pass) {
    walk.last_row = walk.rows[pass] = pass * rows_per_pass;
    walk.keys[pass] = swizzled(walk.last_row, 0, row_bytes) & swizzled_bits;
  }
  return walk;
}

}  // namespace tilemul::cuda
