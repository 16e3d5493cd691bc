// How TMA sees an operand, and how its boxes lie in shared memory for `wgmma`.
#pragma once

#include <array>
#include <cstdint>

namespace tilemul::cuda {

/// The driver's `CUtensorMap`.
struct alignas(128) TensorMap {
  std::array<std::uint64_t, 16> opaque;
};

/// A stage is made of boxes of 64 lines of 128 bytes of K or, for halves that lie across K, 64 k of
/// 64 lines. Either way one has 64 rows, whose 16-byte pieces are swizzled in each group of eight.
inline constexpr int box_lines = 64;
inline constexpr int box_row_bytes = 128;
inline constexpr int box_bytes = box_lines * box_row_bytes;
inline constexpr int swizzle_bytes = 8 * box_row_bytes;

constexpr int bytes_of_stage(int warpgroups, int columns) {
  return (warpgroups * box_bytes) + (columns * box_row_bytes);
}

/// C leaves in strips: a warp's rows, swizzled alike.
inline constexpr int strip_rows = 16;
inline constexpr int strip_bytes = strip_rows * box_row_bytes;

/// The rows of one of TMA's copies, for a block's `lines`.
constexpr int rows_of_copy(bool is_across_k, int lines) { return is_across_k ? box_lines : lines; }

/// A block's columns are a multiple of this, and of `box_lines` if its B lies across K.
inline constexpr int column_step = 16;

/// The instructions that a box's K takes.
inline constexpr int box_steps = 4;

/// For one step of the boxes that follow each other from `address` in shared memory.
constexpr std::uint64_t descriptor_of(std::uint32_t address, bool is_across_k, int step) {
  constexpr std::uint64_t swizzled_by_128 = 1;
  const std::uint64_t to_next_eight_rows = swizzle_bytes;
  // Along K this is not used.
  const std::uint32_t to_next_box = is_across_k ? box_bytes : 16;
  const std::uint32_t into_box = step * (is_across_k ? box_bytes : box_row_bytes) / box_steps;
  const std::uint32_t low =
      ((address & 0x3FFFFU) >> 4U) + (into_box >> 4U) + (to_next_box >> 4U << 16U);
  return low | (to_next_eight_rows >> 4U << 32U) | (swizzled_by_128 << 62U);
}

}  // namespace tilemul::cuda
