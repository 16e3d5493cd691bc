// The copies that fill one operand's part of a pipeline stage.
#pragma once

#include "cuda/jobs.hpp"
#include "cuda/kernels/numbers.cuh"

namespace tilemul::cuda {

template <class T>
__device__ __forceinline__ T& in_shared(int offset) {
  return *reinterpret_cast<T*>(ptx::shared_memory() + offset);
}

/// One thread's share of the copies of `Lines` lines, stage after stage. What lies past the operand
/// becomes zeros, and is not read. With `MayBeShallower` a stage may have half of `DepthBytes`.
template <int Lines, int DepthBytes, int Threads, bool MayBeShallower = false>
class StageCopier {
 public:
  __device__ __forceinline__ StageCopier(const Feed& feed, const StageWalk& walk,
                                         Index batch_offset, Range lines, Range depth)
      : walk_(walk) {
    const int row_bytes = 1 << walk.row_shift;
    const int row = (ptx::thread_index() * piece_bytes) >> walk.row_shift;
    const int byte = (ptx::thread_index() * piece_bytes) & (row_bytes - 1);
    target_ = swizzled(row, byte, row_bytes);

    const Index first_byte = depth.begin * feed.bits / 8;
    const int bytes = ((static_cast<int>(depth.size()) * feed.bits) + 7) / 8;
    const int count = static_cast<int>(lines.size());
    source_ = feed.data + batch_offset;
    if (feed.unit == 0) {
      source_ += ((lines.begin + row) * feed.stride) + first_byte + byte;
      rows_left_ = count - row;
      bytes_left_ = bytes - byte;
    } else {
      const Index panel = (lines.begin + (byte >> walk.unit_shift)) / fragment::rows;
      source_ += (((first_byte >> walk.unit_shift) + row) * feed.stride) +
                 (panel * feed.panel_stride) + (byte & ((fragment::rows * feed.unit) - 1));
      rows_left_ = ((bytes + feed.unit - 1) >> walk.unit_shift) - row;
      bytes_left_ = (count * feed.unit) - byte;
    }
  }

  /// Starts to fill the stage at `offset` in shared memory with the next k.
  __device__ __forceinline__ void copy_next(int offset) {
    // A size that is not a constant takes several instructions for each copy, and only edges need
    // one.
    if (bytes_left_ >= piece_bytes && rows_left_ > walk_.last_row) {
      copy_pieces(offset, [](int /*row*/) { return piece_bytes; });
    } else {
      const int valid = std::min(std::max(bytes_left_, 0), int{piece_bytes});
      copy_pieces(offset, [&](int row) { return row < rows_left_ ? valid : 0; });
    }
    source_ += walk_.stage_step;
    rows_left_ -= walk_.rows_per_stage;
    bytes_left_ -= walk_.bytes_per_stage;
  }

 private:
  static constexpr int passes = Lines * DepthBytes / piece_bytes / Threads;
  static_assert(passes * Threads * piece_bytes == Lines * DepthBytes &&
                    passes <= StageWalk::most_passes,
                "every thread must copy the same few pieces");

  template <class Valid>
  __device__ __forceinline__ void copy_pieces(int offset, const Valid& valid_in) const {
    const std::byte* source = source_;
    const int target = offset + target_;
#pragma unroll
    for (int pass = 0; pass < passes; ++pass, source += walk_.pass_step) {
      if (MayBeShallower && pass >= walk_.passes) break;
      const int moved = pass == 0 ? target : target ^ walk_.keys[pass];
      ptx::copy_async<piece_bytes>(ptx::shared_memory() + moved + (pass * Threads * piece_bytes),
                                   source, valid_in(walk_.rows[pass]));
    }
  }

  const StageWalk& walk_;
  const std::byte* source_;
  int target_;
  int rows_left_;
  int bytes_left_;
};

}  // namespace tilemul::cuda
