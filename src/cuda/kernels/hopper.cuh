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

template <class Arithmetic, int Columns>
__device__ __forceinline__ void consume(const Job& job) {
  const int warp = ptx::uniform(fragment::warp() - group_warps);
  const BlockShape& block = job.block;
  const Corner corner = corner_of<Columns>(block, warp);
  Pipeline<Columns> pipeline{block, warp / group_warps, 0, {}};
  Strips strips(block, offset_of_stage(block.stages, block.warpgroups, Columns), warp);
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
  if (warp > 2 || !ptx::is_elected()) return;
  warp == 2 ? assign_work(job) : BoxCopier<Columns>(job, warp == 1, 0).run();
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
  // No block may end while another can still arrive at its barriers.
  if (job.block.cluster.size() > 1) ptx::sync_cluster();
}

/// As many stages as fit beside the strips.
template <class Arithmetic, int Columns>
Kernel kernel_of(Math math, int warpgroups, Cluster cluster, int strips) {
  const int strips_bytes = warpgroups * group_warps * strips * strip_bytes;
  const int stages = stages_within(shared_bytes_of_one(1) - strips_bytes, warpgroups, Columns);
  return {math,
          Reader::tma,
          cluster.down * warpgroups * box_lines,
          cluster.across * Columns,
          stage_depth_for(math),
          stages,
          (1 + warpgroups) * group_threads,
          offset_of_stage(stages, warpgroups, Columns) + strips_bytes,
          &multiply_tiles<Arithmetic, Columns>,
          cluster,
          strips};
}

}  // namespace tilemul::cuda::hopper
