// The kernel for sm_90a whose blocks take one tile each. A small product is mostly latency, and
// this one has no queue to set up, leaves room for the next kernel's blocks to start beside its
// own, and adds up a tile's slices of K within a cluster instead of in a fold.
#pragma once

#include <bit>

#include "cuda/kernels/hopper_drain.cuh"
#include "cuda/kernels/hopper_loops.cuh"
#include "cuda/kernels/hopper_producer.cuh"
#include "cuda/kernels/hopper_slices.cuh"

namespace tilemul::cuda::hopper {

/// The warps that copy follow those that multiply. A block of 64 rows needs more, if it has the
/// registers.
inline constexpr int few_copiers = 2;
inline constexpr int many_copiers = 4;

/// Enough for all of a warp's sums, which leaves the general epilogue all the registers.
constexpr int strips_for(int columns) {
  const Index filled = round_up(columns, box_lines) / strip_columns<float>;
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(filled)));
}

/// Once the stages have been multiplied, their memory holds the strips and then the slices' sums.
/// The warps' scales lie at the very end.
constexpr int offset_of_slices(int warpgroups, int strips) {
  return int{sizeof(Control)} + (warpgroups * group_warps * strips * strip_bytes);
}

__device__ __forceinline__ Work only_work(const Job& job, const Seat& seat) {
  const BlockShape& block = job.block;
  const int stages = stages_of(job, {0, job.k});
  const auto start = [&](int slice) {
    return Index{(stages * slice / block.slices) << block.stage_shift};
  };
  const int slice = seat.worker % block.slices;
  return {job.timetable.tile_at(seat.worker / block.slices),
          {start(slice), std::min(start(slice + 1), job.k)},
          -1,
          false,
          false};
}

template <class Sum, int Count>
__device__ __forceinline__ void finish_only_tile(const Job& job, const Work& work, Corner corner,
                                                 int warp, const Scales& scales,
                                                 Sum (&sums)[Count]) {
  const BlockShape& block = job.block;
  const auto [columns, fits_registers] = Portion(job, work, corner);
  if (columns <= 0) return;
  int squares = squares_of(columns);
  if (block.cluster.deep > 1) {
    squares = SliceGathering(block, warp, offset_of_slices(block.warpgroups, block.strips),
                             fits_registers && job.in_registers.is_turned)
                  .run(squares, sums);
    if (squares == 0) return;
  }
  Strips strips(block, sizeof(Control), warp);
  if (fits_registers) {
    finish_in_registers(
        job, work, corner, squares, {}, strips, [&]() -> const Scales& { return scales; }, sums);
    ptx::wait_for_stores<0>();
    return;
  }
  const auto strip_of = [&](int first) {
    return strips.first() + (first / strip_columns<Sum> * strip_bytes);
  };
#pragma unroll
  for (int first = 0; first < 2 * Count; first += strip_columns<Sum>)
    fill_strip<Sum>(strip_of(first), first, sums);
  ptx::sync_warp();
#pragma unroll 1
  for (int first = 0; first < columns; first += 2 * strip_columns<Sum>) {
    finish_strips<Sum>(job, work, strip_of(first), {corner.top, corner.left + first},
                       columns - first);
  }
}

/// Two blocks of 128 rows fit a multiprocessor's registers if a thread has at most 64 sums, and
/// no second set.
template <class Arithmetic, int Columns>
inline constexpr int light_blocks = Columns <= 128 && !std::is_same_v<Arithmetic, Float8s> ? 2 : 1;

template <class Arithmetic, int Columns>
__global__ void __launch_bounds__((2 * group_threads) + (few_copiers * fragment::warp_size),
                                  light_blocks<Arithmetic, Columns>)
    multiply_one_tile(const __grid_constant__ Job job) {
  const BlockShape& block = job.block;
  const Seat seat(block.cluster);
  const int warp = ptx::uniform(fragment::warp());
  set_up(job, [&] { control().work[0] = only_work(job, seat); });

  const Work& work = control().work[0];
  const int first_rank = seat.worker % block.slices * block.cluster.area();
  const int copier = warp - (block.warpgroups * group_warps);
  const Corner corner = corner_of(block, warp);
  auto& scales = in_block<Scales>(block.shared_bytes - ((warp + 1) * int{sizeof(Scales)}));
  typename Arithmetic::Sum sums[Columns / 2] = {};
  if (copier < 0) {
    ptx::wait_for_earlier_kernels();
    if (warp == 0) fetch_bias(job, work, corner, {});
    if (job.in_registers.has_scales) fetch_scales(job, work, corner, scales);
    Pipeline pipeline{block, warp / group_warps, first_rank, {}};
    Arithmetic::run(job, work, corner, pipeline, sums);
  } else {
    StageCopier<Columns> stages(job, copier, first_rank);
    stages.copy(work);
    stages.outlast_cluster();
  }
  // The stages' memory is about to hold other things.
  if (block.cluster.deep == 1) {
    ptx::sync_block();
  } else {
    ptx::sync_cluster();
  }
  if (copier < 0) finish_only_tile(job, work, corner, warp, scales, sums);
}

/// With as many stages as let `resident` blocks share a multiprocessor.
template <class Arithmetic, int Columns>
Kernel light_kernel_of(Math math, int warpgroups, int columns, Cluster cluster, int resident) {
  const auto scales =
      static_cast<int>(round_up(warpgroups * group_warps * Index{sizeof(Scales)}, swizzle_bytes));
  const int stages = stages_within(shared_bytes_of_one(resident) - scales, warpgroups, columns);
  const bool has_registers = resident <= light_blocks<Arithmetic, Columns>;
  const int copiers =
      warpgroups == 1 && has_registers ? std::min(many_copiers, stages) : few_copiers;
  const int sent = gathered_bytes(warpgroups * group_warps, columns, cluster.deep);
  return {math,
          Reader::light,
          cluster.down * warpgroups * box_lines,
          cluster.across * columns,
          stage_depth_for(math),
          stages,
          (warpgroups * group_threads) + (copiers * fragment::warp_size),
          std::max(offset_of_stage(stages, warpgroups, columns),
                   offset_of_slices(warpgroups, strips_for(columns)) + sent) +
              scales,
          &multiply_one_tile<Arithmetic, Columns>,
          cluster,
          strips_for(columns),
          copiers};
}

}  // namespace tilemul::cuda::hopper
