// The persistent kernel for sm_90a. In each block one warpgroup assigns work and starts TMA's
// copies, and one or two multiply 64 rows each. A cluster is one of the schedule's workers.
#pragma once

#include <new>

#include "cuda/kernels/hopper_drain.cuh"
#include "cuda/kernels/hopper_loops.cuh"
#include "cuda/kernels/hopper_producer.cuh"

namespace tilemul::cuda::hopper {

/// A block starts with 168 registers for each thread, and the producer hands most of its own over.
inline constexpr int producer_registers = 40;
inline constexpr int consumer_registers = 232;
/// The last of the producer's warps assigns the work.
inline constexpr int copiers = group_warps - 1;

template <class Arithmetic, int Columns>
__device__ __forceinline__ void consume(const Job& job) {
  const int warp = ptx::uniform(fragment::warp() - group_warps);
  const BlockShape& block = job.block;
  const Corner corner = corner_of(block, warp);
  Pipeline pipeline{block, warp / group_warps, 0, {}};
  Strips strips(block, offset_of_stage(block.stages, block), warp);
  ptx::wait_for_earlier_kernels();
  for (Turn turn;; turn.advance(2)) {
    ptx::wait_for_phase(control().assigned[turn.index], turn.parity);
    if (!control().has_work[turn.index]) break;
    const Work& work = control().work[turn.index];
    if (warp == 0) fetch_bias(job, work, corner, turn);
    typename Arithmetic::Sum sums[Columns / 2] = {};
    Arithmetic::run(job, work, corner, pipeline, sums);
    drain(job, work, corner, turn, strips, sums);
    ptx::arrive(control().drained[turn.index]);
  }
  ptx::wait_for_stores<0>();
}

template <int Columns>
__device__ __forceinline__ void produce(const Job& job) {
  const int warp = ptx::uniform(fragment::warp());
  if (warp < copiers) return StageCopier<Columns>(job, warp, 0).run();
  if (ptx::is_elected()) assign_work(job);
}

template <class Arithmetic, int Columns>
__global__ void __launch_bounds__(3 * group_threads, 1)
    multiply_tiles(const __grid_constant__ Job job) {
  set_up(job, [&] {
    new (&control().queue) WorkQueue(job, Seat(job.block.cluster).worker);
    control().work[1].is_continued = false;
    take_work(job, 0);
  });
  if (ptx::thread_index() < group_threads) {
    ptx::keep_registers<producer_registers>();
    produce<Columns>(job);
  } else {
    ptx::take_registers<consumer_registers>();
    consume<Arithmetic, Columns>(job);
  }
}

/// As many stages as fit beside two strips for each warp, or four if that costs no stage.
template <class Arithmetic, int Columns>
Kernel kernel_of(Math math, int warpgroups, int columns, Cluster cluster) {
  const auto bytes_of = [&](int strips) { return warpgroups * group_warps * strips * strip_bytes; };
  const auto stages_beside = [&](int strips) {
    return stages_within(shared_bytes_of_one(1) - bytes_of(strips), warpgroups, columns);
  };
  const int stages = stages_beside(2);
  const int strips = stages_beside(4) == stages ? 4 : 2;
  return {math,
          Reader::tma,
          cluster.down * warpgroups * box_lines,
          cluster.across * columns,
          stage_depth_for(math),
          stages,
          (1 + warpgroups) * group_threads,
          offset_of_stage(stages, warpgroups, columns) + bytes_of(strips),
          &multiply_tiles<Arithmetic, Columns>,
          cluster,
          strips,
          copiers};
}

}  // namespace tilemul::cuda::hopper
