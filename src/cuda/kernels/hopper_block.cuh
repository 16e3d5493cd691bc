// A Hopper block's shared memory, and its place in its cluster.
#pragma once

#include "cuda/kernels/hopper_ptx.cuh"
#include "cuda/kernels/runs.cuh"
#include "cuda/kernels/work.cuh"

namespace tilemul::cuda::hopper {

inline constexpr int group_warps = 4;
inline constexpr int group_threads = group_warps * fragment::warp_size;
inline constexpr int most_stages = 8;

/// One run for each lane, which covers the widest tile.
struct BiasRow {
  Run<float> runs[fragment::warp_size];
};

/// The start of shared memory. The stages follow, each with A's boxes and then B's.
struct alignas(swizzle_bytes) Control {
  WorkQueue queue;
  /// The producer copies for the next work while the consumers drain the last.
  Work work[2];
  bool has_work[2];
  ptx::Barrier assigned[2];
  ptx::Barrier has_bias[2];
  ptx::Barrier drained[2];
  ptx::Barrier full[most_stages];
  ptx::Barrier empty[most_stages];
  /// For each warp of a light kernel: the sums of the other slices have come.
  ptx::Barrier gathered[2 * group_warps];
  BiasRow bias[2];
};

template <class T>
__device__ __forceinline__ T& in_block(int offset) {
  return *reinterpret_cast<T*>(ptx::swizzled_memory() + offset);
}

__device__ __forceinline__ Control& control() { return in_block<Control>(0); }

__device__ __forceinline__ Word address_of(int offset) {
  return ptx::shared_address(ptx::swizzled_memory()) + offset;
}

/// Of the end of the last stage, if `stage` is their number.
constexpr int offset_of_stage(int stage, int warpgroups, int columns) {
  return int{sizeof(Control)} + (stage * bytes_of_stage(warpgroups, columns));
}

constexpr int offset_of_stage(int stage, const BlockShape& block) {
  return int{sizeof(Control)} + (stage * block.stage_bytes);
}

constexpr int stages_within(int shared_bytes, int warpgroups, int columns) {
  return std::min(most_stages,
                  (shared_bytes - int{sizeof(Control)}) / bytes_of_stage(warpgroups, columns));
}

/// In k.
constexpr int stage_depth_for(Math math) {
  if (math == Math::tf32) return box_row_bytes / 4;
  return math == Math::f16 || math == Math::bf16 ? box_row_bytes / 2 : box_row_bytes;
}

__device__ __forceinline__ int stages_of(const Job& job, Range depth) {
  return ((static_cast<int>(depth.size()) - 1) >> job.block.stage_shift) + 1;
}

/// A place in a ring of barriers.
struct Turn {
  int index = 0;
  int parity = 0;

  __device__ __forceinline__ void advance(int size, int steps = 1) {
    index += steps;
    if (index < size) return;
    index -= size;
    parity ^= 1;
  }
};

/// Ranks count down a cluster first.
struct Seat {
  __device__ __forceinline__ explicit Seat(const Cluster& cluster)
      : down(ptx::block_index() & (cluster.down - 1)),
        across((ptx::block_index() >> logarithm(cluster.down)) & (cluster.across - 1)),
        worker(ptx::block_index() >> (logarithm(cluster.down) + logarithm(cluster.across))) {}

  static constexpr int logarithm(int side) { return side >> 1; }

  int down;
  int across;
  /// Each slice of a deep cluster counts as one.
  int worker;
};

/// Where a warp's sums start in its worker's tile.
struct Corner {
  int top;
  int left;
};

/// `warp` counts those that multiply.
__device__ __forceinline__ Corner corner_of(const BlockShape& block, int warp) {
  const Seat seat(block.cluster);
  return {(seat.down * block.warpgroups * box_lines) + (warp * strip_rows),
          seat.across * block.columns};
}

template <int Count>
__device__ __forceinline__ void set_up_all(ptx::Barrier (&barriers)[Count], int arrivals) {
#pragma unroll
  for (ptx::Barrier& barrier : barriers) ptx::set_up(barrier, arrivals);
}

/// Six warps each do a part, since a small product waits for all of it.
template <class FindWork>
__device__ __forceinline__ void set_up(const Job& job, const FindWork& find_first_work) {
  const BlockShape& block = job.block;
  const int warp = ptx::uniform(fragment::warp());
  if (warp == 0) {
    if (ptx::is_elected()) find_first_work();
  } else if (warp == 1) {
    if (ptx::is_elected()) {
      ptx::prefetch(job.maps[0]);
      ptx::prefetch(job.maps[1]);
      if (job.in_registers.is_used) ptx::prefetch(job.maps[2]);
    }
  } else if (warp < 6 && ptx::is_elected()) {
    if (warp == 2) set_up_all(control().full, 1);
    if (warp == 3)
      set_up_all(control().empty, block.warpgroups * group_warps * block.cluster.area());
    if (warp == 4) set_up_all(control().gathered, 1);
    if (warp == 5) {
      set_up_all(control().assigned, 1);
      set_up_all(control().has_bias, fragment::warp_size);
      set_up_all(control().drained, (block.warpgroups * group_threads) + block.copiers);
    }
    ptx::publish_barriers();
  }
  ptx::sync_block();
  if (block.cluster.size() > 1) ptx::sync_cluster();
}

}  // namespace tilemul::cuda::hopper
