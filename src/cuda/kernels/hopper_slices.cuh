// Adding up the sums of a deep cluster's slices of K, through each other's shared memory.
#pragma once

#include "cuda/kernels/hopper_strips.cuh"

namespace tilemul::cuda::hopper {

inline constexpr int square_bytes = strip_rows * column_step * 4;

/// The most that one block receives.
constexpr int gathered_bytes(int warps, int columns, int slices) {
  const int squares = columns / column_step;
  const Index own = std::max(ceil_div(warps, slices) * squares, ceil_div(squares, slices) * warps);
  return static_cast<int>(own) * (slices - 1) * square_bytes;
}

/// The slices take turns to finish a warp's rows or, `by_columns`, a column of squares. The others
/// send their sums to the one that finishes them.
class SliceGathering {
 public:
  /// What a block receives lies from `offset` on.
  __device__ __forceinline__ SliceGathering(const BlockShape& block, int warp, int offset,
                                            bool by_columns)
      : block_(block),
        warp_(warp),
        by_columns_(by_columns),
        room_((block.cluster.deep - 1) * square_bytes),
        first_(offset + (fragment::lane() * piece_bytes) +
               (room_ * (by_columns ? warp : warp / block.slices * (block.columns / column_step)))),
        step_(room_ * (by_columns ? block.warpgroups * group_warps : 1)) {}

  /// Returns those of `squares` that this warp is to finish, whose sums are then complete.
  template <class Sum, int Count>
  __device__ __forceinline__ int run(int squares, Sum (&sums)[Count]) const {
    const Seat seat(block_.cluster);
    const int own = seat.worker % block_.slices;
    int finisher = by_columns_ ? 0 : warp_ % block_.slices;
    int kept = 0;
    int awaited = 0;
#pragma unroll
    for (int square = 0, place = first_; square < Count / square_sums; ++square) {
      if (squares >> square == 0) break;
      if (finisher == own) {
        kept |= 1 << square;
        awaited += room_;
      } else {
        const int rank =
            (finisher * block_.cluster.area()) + seat.down + (seat.across * block_.cluster.down);
        send(rank, place + ((own < finisher ? own : own - 1) * square_bytes), square, sums);
      }
      if (by_columns_) finisher = finisher + 1 == block_.cluster.deep ? 0 : finisher + 1;
      if (!by_columns_ || finisher == 0) place += step_;
    }
    if (kept != 0) receive(kept, awaited, sums);
    return kept;
  }

 private:
  static constexpr int half_bytes = square_bytes / 2;

  template <class Sum, int Count>
  __device__ __forceinline__ void send(int rank, int place, int square,
                                       const Sum (&sums)[Count]) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int at = (square * square_sums) + (4 * half);
      ptx::send(address_of(place + (half * half_bytes)),
                bits_as<std::array<Word, 4>>(
                    std::array{sums[at], sums[at + 1], sums[at + 2], sums[at + 3]}),
                control().gathered[warp_], rank);
    }
  }

  template <class Sum, int Count>
  __device__ __forceinline__ void receive(int squares, int bytes, Sum (&sums)[Count]) const {
    if (ptx::is_elected()) ptx::arrive_expecting(control().gathered[warp_], bytes);
    ptx::wait_for_phase(control().gathered[warp_], 0);
#pragma unroll 1
    for (int sender = 0; sender < room_; sender += square_bytes) {
#pragma unroll
      for (int square = 0, place = first_ + sender; square < Count / square_sums; ++square) {
        if (((squares >> square) & 1) == 0) continue;
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const auto sent = in_block<Several<Sum, 4>>(place + (half * half_bytes));
#pragma unroll
          for (int next = 0; next < 4; ++next)
            sums[(square * square_sums) + (4 * half) + next] += sent.at[next];
        }
        place += step_;
      }
    }
  }

  const BlockShape& block_;
  int warp_;
  bool by_columns_;
  /// Each square that a block finishes has this much for the other slices' sums.
  int room_;
  /// Where the lane's part of the warp's first such square lies, and from there to the next.
  int first_;
  int step_;
};

}  // namespace tilemul::cuda::hopper
