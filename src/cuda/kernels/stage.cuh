// One operand's part of a pipeline stage: its layout in shared memory, and the copies that fill it.
//
// A stage keeps the order that the operand has in memory, so it is a few rows of contiguous bytes:
// one for each line, or one for each `Feed::unit` of K. The 16-byte pieces of a row are permuted so
// that the same piece of eight consecutive rows covers all 32 banks.
#pragma once

#include "cuda/jobs.hpp"
#include "cuda/kernels/numbers.cuh"

namespace tilemul::cuda {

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

template <class T>
__device__ __forceinline__ T& in_shared(int offset) {
  return *reinterpret_cast<T*>(ptx::shared_memory() + offset);
}

/// One thread's share of the copies of `Lines` lines, stage after stage. What lies past the operand
/// becomes zeros, and is not read.
template <int Lines, int MostDepthBytes, int Threads>
class StageCopier {
 public:
  __device__ __forceinline__ StageCopier(const Feed& feed, const Batch& batch, Index item,
                                         Range lines, Range depth, int depth_bytes)
      : pieces_(Lines * depth_bytes / piece_bytes) {
    const bool along = feed.unit == 0;
    const int unit = along ? 1 : feed.unit;
    row_bytes_ = along ? depth_bytes : Lines * unit;
    rows_per_pass_ = Threads * piece_bytes / row_bytes_;
    const int row = ptx::thread_index() * piece_bytes / row_bytes_;
    const int byte = ptx::thread_index() * piece_bytes & (row_bytes_ - 1);
    target_ = swizzled(row, byte, row_bytes_);

    const Index first_byte = depth.begin * feed.bits / 8;
    const int bytes = (static_cast<int>(depth.size()) * feed.bits + 7) / 8;
    const int count = static_cast<int>(lines.size());
    const int panel_bytes = fragment::rows * unit;
    source_ = feed.data + batch.offset(feed.batch, item);
    source_ +=
        along ? ((lines.begin + row) * feed.stride) + first_byte + byte
              : ((quick_quotient(first_byte, unit) + row) * feed.stride) +
                    (((lines.begin / fragment::rows) + (byte / panel_bytes)) * feed.panel_stride) +
                    (byte % panel_bytes);
    pass_step_ = rows_per_pass_ * feed.stride;
    rows_left_ = (along ? count : (bytes + unit - 1) / unit) - row;
    bytes_left_ = (along ? bytes : count * unit) - byte;
    rows_per_stage_ = along ? 0 : depth_bytes / unit;
    bytes_per_stage_ = along ? depth_bytes : 0;
    stage_step_ = (rows_per_stage_ * feed.stride) + bytes_per_stage_;
  }

  /// Starts to fill the stage at `offset` in shared memory with the next k.
  __device__ __forceinline__ void copy_next(int offset) {
    const int valid = std::min(std::max(bytes_left_, 0), int{piece_bytes});
#pragma unroll
    for (int pass = 0; pass < passes; ++pass) {
      if (pass * Threads >= pieces_) break;
      const int row = pass * rows_per_pass_;
      const int key = swizzled(row, 0, row_bytes_) & swizzled_bits;
      ptx::copy_async<piece_bytes>(
          ptx::shared_memory() + offset + (target_ ^ key) + (pass * Threads * piece_bytes),
          source_ + (pass * pass_step_), row < rows_left_ ? valid : 0);
    }
    source_ += stage_step_;
    rows_left_ -= rows_per_stage_;
    bytes_left_ -= bytes_per_stage_;
  }

 private:
  static constexpr int passes = Lines * MostDepthBytes / piece_bytes / Threads;
  static_assert(passes * Threads * piece_bytes == Lines * MostDepthBytes,
                "every thread must copy the same number of pieces");

  const std::byte* source_;
  Index pass_step_;
  Index stage_step_;
  int pieces_;
  int target_;
  int row_bytes_;
  int rows_per_pass_;
  int rows_per_stage_;
  int bytes_per_stage_;
  int rows_left_;
  int bytes_left_;
};

}  // namespace tilemul::cuda
