// The threads that feed a Hopper block: one takes its work, and one for each operand starts its
// copies. A lone thread issues an instruction every few cycles, which a small tile would outrun.
#pragma once

#include "cuda/kernels/hopper_block.cuh"

namespace tilemul::cuda::hopper {

__device__ __forceinline__ void take_work(const Job& job, int index) {
  control().has_work[index] =
      control().queue.take(job, control().work[index], control().work[index ^ 1]);
}

/// The first work has been taken.
__device__ __forceinline__ void assign_work(const Job& job) {
  for (Turn turn;;) {
    ptx::arrive(control().assigned[turn.index]);
    if (!control().has_work[turn.index]) return;
    turn.advance(2);
    ptx::wait_for_phase(control().drained[turn.index], turn.parity ^ 1);
    take_work(job, turn.index);
  }
}

/// One block's copies of one operand. Two blocks that need the same lines each copy half for both.
template <int Columns>
class BoxCopier {
 public:
  /// The blocks that share copies start at `first_rank` of the cluster.
  __device__ __forceinline__ BoxCopier(const Job& job, bool is_b, int first_rank)
      : job_(job), feed_(is_b ? job.b : job.a), is_b_(is_b) {
    const Cluster& cluster = job.block.cluster;
    const Seat seat(cluster);
    const int rows = job.block.warpgroups * box_lines;
    const int sharers = is_b ? cluster.down : cluster.across;
    lines_ = is_b ? Columns : rows;
    first_line_ = lines_ * (is_b ? seat.across : seat.down);
    first_row_ = rows_of_copy(feed_.unit != 0, lines_, sharers) * (is_b ? seat.down : seat.across);
    target_ = address_of(int{sizeof(Control)} + (((is_b ? rows : 0) + first_row_) * box_row_bytes));
    ranks_ = is_b ? 3 << (2 * seat.across) : (1 | (1 << cluster.down)) << seat.down;
    ranks_ = sharers == 1 ? 0 : ranks_ << first_rank;
  }

  __device__ __forceinline__ void run() {
    for (Turn turn;; turn.advance(2)) {
      ptx::wait_for_phase(control().assigned[turn.index], turn.parity);
      if (!control().has_work[turn.index]) return;
      copy(control().work[turn.index]);
    }
  }

  __device__ __forceinline__ void copy(const Work& work) {
    if (feed_.unit != 0) {
      ranks_ != 0 ? copy_as<true, true>(work) : copy_as<true, false>(work);
    } else {
      ranks_ != 0 ? copy_as<false, true>(work) : copy_as<false, false>(work);
    }
  }

 private:
  template <bool IsAcrossK, bool IsShared>
  __device__ __forceinline__ void copy_as(const Work& work) {
    const BlockShape& block = job_.block;
    const int item = static_cast<int>(job_.batch.offset(feed_.batch, work.tile.item));
    const int line = static_cast<int>((is_b_ ? work.tile.columns : work.tile.rows).begin) +
                     first_line_ + (IsAcrossK ? 0 : first_row_);
    const int depth = stage_depth_of(job_);
    int k = static_cast<int>(work.depth.begin) + (IsAcrossK ? first_row_ : 0);
    int count = stages_of(job_, work);
    ptx::wait_for_earlier_kernels();
#pragma unroll 1
    for (; count > 0; --count, k += depth, stage_.advance(block.stages)) {
      ptx::Barrier& full = control().full[stage_.index];
      const Word target = target_ + (stage_.index * bytes_of_stage(block.warpgroups, Columns));
      ptx::wait_for_phase(control().empty[stage_.index], stage_.parity ^ 1);
      // What lies outside an operand arrives as zeros, and counts too.
      ptx::arrive_expecting(full, lines_ * box_row_bytes);
#pragma unroll
      for (int first = 0; first < (IsAcrossK ? std::max(Columns, 2 * box_lines) : 1);
           first += box_lines) {
        if (first > 0 && first >= lines_) break;
        ptx::copy_box<IsShared>(target + (first * box_row_bytes), job_.maps[is_b_ ? 1 : 0],
                                IsAcrossK ? line + first : k, IsAcrossK ? k : line, item, full,
                                static_cast<std::uint16_t>(ranks_));
      }
    }
  }

  const Job& job_;
  const Feed& feed_;
  bool is_b_;
  int lines_;
  /// Of its lines in the worker's tile, and of its own half in a box.
  int first_line_;
  int first_row_;
  Word target_;
  /// A bit for each block that shares them, or zero.
  int ranks_;
  Turn stage_;
};

}  // namespace tilemul::cuda::hopper
