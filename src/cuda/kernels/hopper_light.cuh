// The kernel for sm_90a whose blocks take one tile each. A small product is mostly latency, and
// this one has no queue to set up, leaves room for the next kernel's blocks to start beside its
// own, and adds up a tile's slices of K within a cluster instead of in a fold.
#pragma once

#include <bit>

#include "cuda/kernels/hopper_drain.cuh"
#include "cuda/kernels/hopper_loops.cuh"
#include "cuda/kernels/hopper_producer.cuh"

namespace tilemul::cuda::hopper {

/// They follow the warps that multiply.
inline constexpr int copier_threads = 2 * fragment::warp_size;

/// Enough for all of a warp's sums, which leaves the general epilogue all the registers.
constexpr int strips_for(int columns) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(columns / strip_columns<float>)));
}

/// Once the stages have been multiplied, their memory holds the strips and then the slices' sums.
/// The warps' scales lie at the very end.
constexpr int offset_of_slices(int warpgroups, int strips) {
  return int{sizeof(Control)} + (warpgroups * group_warps * strips * strip_bytes);
}

constexpr int bytes_of_warps_sums(int columns) { return strip_rows * columns * 4; }

__device__ __forceinline__ Work only_work(const Job& job, const Seat& seat) {
  const int slices = job.block.cluster.deep;
  const int stage_depth = stage_depth_of(job);
  const int stages = (static_cast<int>(job.k) + stage_depth - 1) / stage_depth;
  const auto start = [&](int slice) { return Index{stages * slice / slices * stage_depth}; };
  const int slice = seat.worker % slices;
  return {job.timetable.tile(seat.worker / slices),
          {start(slice), std::min(start(slice + 1), job.k)},
          -1,
          false,
          false};
}

/// The slices take turns to finish a warp's rows, and the others send them their sums. False if
/// this warp has sent its own.
template <class Sum, int Count>
__device__ __forceinline__ bool gather_slices(const BlockShape& block, int warp,
                                              Sum (&sums)[Count]) {
  constexpr int bytes = bytes_of_warps_sums(2 * Count);
  const Seat seat(block.cluster);
  const int slices = block.cluster.deep;
  const int own = seat.worker % slices;
  const int finisher = warp % slices;
  const auto place = [&, first = offset_of_slices(block.warpgroups, block.strips) +
                                 (warp / slices * (slices - 1) * bytes) +
                                 (fragment::lane() * piece_bytes)](int sender, int index) {
    return first + (sender * bytes) + (index * fragment::warp_size * int{sizeof(Sum)});
  };
  ptx::Barrier& gathered = control().gathered[warp];
  if (own != finisher) {
    const int rank =
        (finisher * block.cluster.area()) + seat.down + (seat.across * block.cluster.down);
#pragma unroll
    for (int index = 0; index < Count; index += 4) {
      ptx::send(address_of(place(own < finisher ? own : own - 1, index)),
                bits_as<std::array<Word, 4>>(
                    std::array{sums[index], sums[index + 1], sums[index + 2], sums[index + 3]}),
                gathered, rank);
    }
    return false;
  }
  if (ptx::is_elected()) ptx::arrive_expecting(gathered, (slices - 1) * bytes);
  ptx::wait_for_phase(gathered, 0);
#pragma unroll 1
  for (int sender = 0; sender < slices - 1; ++sender) {
#pragma unroll
    for (int index = 0; index < Count; index += 4) {
      const auto sent = in_block<Several<Sum, 4>>(place(sender, index));
#pragma unroll
      for (int next = 0; next < 4; ++next) sums[index + next] += sent.at[next];
    }
  }
  return true;
}

template <class Sum, int Count>
__device__ __forceinline__ void finish_only_tile(const Job& job, const Work& work, Corner corner,
                                                 int columns, int warp, const Scales& scales,
                                                 const Sum (&sums)[Count]) {
  Strips strips(job.block, sizeof(Control), warp);
  if (finishes_in_registers(job, columns)) {
    finish_in_registers(
        job, work, corner, columns, {}, strips, [&]() -> const Scales& { return scales; }, sums);
    return ptx::wait_for_stores<0>();
  }
  const auto strip_of = [&](int first) {
    return strips.first() + (first / strip_columns<Sum> * strip_bytes);
  };
#pragma unroll
  for (int first = 0; first < 2 * Count; first += strip_columns<Sum>)
    fill_strip<Sum>(strip_of(first), first, sums);
  ptx::sync_warp();
#pragma unroll 1
  for (int first = 0; first < columns; first += 2 * strip_columns<Sum>)
    finish_strips<Sum>(job, work, strip_of(first), {corner.top, corner.left + first});
}

/// Two blocks of 128 rows fit a multiprocessor's registers if a thread has at most 64 sums.
template <class Arithmetic, int Columns>
inline constexpr int light_blocks =
    Columns * (std::is_same_v<Arithmetic, Float8s> ? 2 : 1) <= 128 ? 2 : 1;

template <class Arithmetic, int Columns>
__global__ void __launch_bounds__((2 * group_threads) + copier_threads,
                                  light_blocks<Arithmetic, Columns>)
    multiply_one_tile(const __grid_constant__ Job job) {
  const BlockShape& block = job.block;
  const Seat seat(block.cluster);
  const int warp = ptx::uniform(fragment::warp());
  set_up(job, [&] { control().work[0] = only_work(job, seat); });

  const Work& work = control().work[0];
  const int first_rank = seat.worker % block.cluster.deep * block.cluster.area();
  const int copier = warp - (block.warpgroups * group_warps);
  const Corner corner = corner_of<Columns>(block, warp);
  // No block may touch the stages' memory, or end, while another still uses the stages.
  const auto finish_stages = [&] { sync_worker(block.cluster); };
  if (copier >= 0) {
    if (ptx::is_elected()) BoxCopier<Columns>(job, copier == 1, first_rank).copy(work);
    return finish_stages();
  }
  ptx::wait_for_earlier_kernels();
  if (warp == 0) fetch_bias(job, work, corner, {});
  auto& scales = in_block<Scales>(block.shared_bytes - ((warp + 1) * int{sizeof(Scales)}));
  if (job.in_registers.has_scales) fetch_scales(job, work, corner, scales);
  Pipeline<Columns> pipeline{block, warp / group_warps, first_rank, {}};
  typename Arithmetic::Sum sums[Columns / 2] = {};
  Arithmetic::run(job, work, corner, pipeline, sums);
  finish_stages();

  const int columns = columns_of<Columns>(work, corner);
  if (columns <= 0 || (block.cluster.deep > 1 && !gather_slices(block, warp, sums))) return;
  finish_only_tile(job, work, corner, columns, warp, scales, sums);
}

/// With as many stages as let `resident` blocks share a multiprocessor.
template <class Arithmetic, int Columns>
Kernel light_kernel_of(Math math, int warpgroups, Cluster cluster, int resident) {
  const auto scales =
      static_cast<int>(round_up(warpgroups * group_warps * Index{sizeof(Scales)}, swizzle_bytes));
  const int stages = stages_within(shared_bytes_of_one(resident) - scales, warpgroups, Columns);
  const int sent = static_cast<int>(ceil_div(warpgroups * group_warps, cluster.deep)) *
                   (cluster.deep - 1) * bytes_of_warps_sums(Columns);
  return {math,
          Reader::light,
          cluster.down * warpgroups * box_lines,
          cluster.across * Columns,
          stage_depth_for(math),
          stages,
          (warpgroups * group_threads) + copier_threads,
          std::max(offset_of_stage(stages, warpgroups, Columns),
                   offset_of_slices(warpgroups, strips_for(Columns)) + sent) +
              scales,
          &multiply_one_tile<Arithmetic, Columns>,
          cluster,
          strips_for(Columns)};
}

}  // namespace tilemul::cuda::hopper
