// The warps that feed a Hopper block: one takes its work, and several start its copies. One
// alone takes about 400 cycles for each stage, which a small tile would outrun.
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

/// One operand's boxes. The blocks that need the same lines take turns to copy a stage for all.
template <bool IsB, int MostLines>
class OperandCopier {
 public:
  /// The blocks that share copies start at `first_rank` of the cluster.
  __device__ __forceinline__ OperandCopier(const Job& job, int first_rank) : job_(job) {
    const Seat seat(job.block.cluster);
    own_turn_ = IsB ? seat.down : seat.across;
    ranks_ = job.block.sharers[side]
             << (first_rank + (IsB ? seat.across * job.block.cluster.down : seat.down));
  }

  __device__ __forceinline__ void aim_at(const Tile& tile) {
    const Seat seat(job_.block.cluster);
    item_ = static_cast<int>(job_.batch.offset((IsB ? job_.b : job_.a).batch, tile.item));
    line_ = static_cast<int>((IsB ? tile.columns : tile.rows).begin) +
            (lines() * (IsB ? seat.across : seat.down));
  }

  /// `number` counts the work's stages.
  __device__ __forceinline__ void copy(int number, int k, Word target, ptx::Barrier& full) const {
    const int sharers = IsB ? job_.block.cluster.down : job_.block.cluster.across;
    if ((number & (sharers - 1)) != own_turn_) return;
    const bool is_across_k = job_.block.is_across_k[side];
#pragma unroll
    for (int first = 0; first < MostLines; first += box_lines) {
      // A kernel's B is narrower than its registers allow only if it lies along K.
      if (first > 0 && (!is_across_k || (!IsB && first >= lines()))) return;
      ptx::copy_box(target + (first * box_row_bytes), job_.maps[side],
                    is_across_k ? line_ + first : k, is_across_k ? k : line_, item_, full,
                    static_cast<std::uint16_t>(sharers == 1 ? 0 : ranks_));
    }
  }

 private:
  static constexpr int side = IsB ? 1 : 0;

  [[nodiscard]] __device__ __forceinline__ int lines() const {
    return IsB ? job_.block.columns : job_.block.warpgroups * box_lines;
  }

  const Job& job_;
  int own_turn_;
  /// A bit for each block that shares the lines.
  int ranks_;
  int item_ = 0;
  int line_ = 0;
};

/// One of the warps that copy, which take the stages in turn.
template <int Columns>
class StageCopier {
 public:
  __device__ __forceinline__ StageCopier(const Job& job, int copier, int first_rank)
      : job_(job), a_(job, first_rank), b_(job, first_rank), next_(copier), stage_{copier} {}

  __device__ __forceinline__ void run() {
    for (Turn turn;; turn.advance(2)) {
      ptx::wait_for_phase(control().assigned[turn.index], turn.parity);
      if (!control().has_work[turn.index]) return outlast_cluster();
      copy(control().work[turn.index]);
      if (ptx::is_elected()) ptx::arrive(control().drained[turn.index]);
    }
  }

  __device__ __forceinline__ void copy(const Work& work) {
    const BlockShape& block = job_.block;
    a_.aim_at(work.tile);
    b_.aim_at(work.tile);
    const int first_k = static_cast<int>(work.depth.begin);
    const int count = stages_of(job_, work.depth);
#pragma unroll 1
    for (; next_ < count; advance()) {
      ptx::Barrier& full = control().full[stage_.index];
      const Word target = address_of(offset_of_stage(stage_.index, block));
      const int k = first_k + (next_ << block.stage_shift);
      wait_for_room();
      const bool is_elected = ptx::is_elected();
      // What lies outside an operand arrives as zeros, and counts too.
      if (is_elected) ptx::arrive_expecting(full, block.stage_bytes);
      // As late as can be, since all before it overlaps the kernel that came earlier.
      if (next_ < block.copiers) ptx::wait_for_earlier_kernels();
      if (is_elected) {
        a_.copy(next_, k, target, full);
        b_.copy(next_, k, target + (block.warpgroups * box_bytes), full);
      }
    }
    next_ -= count;
  }

  /// Keeps the block from ending while another's arrival at its barriers is under way. The
  /// cluster's own barrier would not wait for those.
  __device__ __forceinline__ void outlast_cluster() {
    if (job_.block.cluster.area() == 1) return;
#pragma unroll 1
    for (; next_ < job_.block.stages; advance()) wait_for_room();
  }

 private:
  __device__ __forceinline__ void wait_for_room() const {
    ptx::wait_for_phase(control().empty[stage_.index], stage_.parity ^ 1);
  }

  __device__ __forceinline__ void advance() {
    next_ += job_.block.copiers;
    stage_.advance(job_.block.stages, job_.block.copiers);
  }

  const Job& job_;
  OperandCopier<false, 2 * box_lines> a_;
  OperandCopier<true, Columns> b_;
  /// Its next stage, counted from the first of the work, and where that goes.
  int next_;
  Turn stage_;
};

}  // namespace tilemul::cuda::hopper
