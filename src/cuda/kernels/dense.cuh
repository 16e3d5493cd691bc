// The main loop for operands that are multiplied as they lie. Copies run several stages ahead of
// the loads from shared memory, and those one step ahead of the arithmetic.
#pragma once

#include "cuda/kernels/persistent.cuh"

namespace tilemul::cuda {

template <class Arithmetic, class Tiles>
struct DenseLoop {
  using Shape = Tiles;
  using Sum = typename Arithmetic::Sum;
  static constexpr bool is_narrow = false;
  static constexpr int depth = Shape::depth_bytes / Arithmetic::element_bytes;
  static constexpr int b_offset = Shape::rows * Shape::depth_bytes;
  static constexpr int stage_bytes = b_offset + (Shape::columns * Shape::depth_bytes);
  static constexpr int steps = Shape::depth_bytes / Arithmetic::step_bytes;
  static_assert(steps % 2 == 0, "the two sets of registers must take turns evenly");

  __device__ __forceinline__ static int stage_after(int stage) {
    return stage == stages_offset + ((Shape::stages - 1) * stage_bytes) ? stages_offset
                                                                        : stage + stage_bytes;
  }

  __device__ __forceinline__ static void run(const Job& job, const Work& work,
                                             typename Shape::template Sums<Sum>& sums) {
    const Tile& tile = work.tile;
    StageCopier<Shape::rows, Shape::depth_bytes, Shape::threads> a_copier(
        job.a, job.a_walk, job.batch.offset(job.a.batch, tile.item), tile.rows, work.depth);
    StageCopier<Shape::columns, Shape::depth_bytes, Shape::threads> b_copier(
        job.b, job.b_walk, job.batch.offset(job.b.batch, tile.item), tile.columns, work.depth);
    const auto fill = [&](int stage) {
      a_copier.copy_next(stage);
      b_copier.copy_next(stage + b_offset);
      ptx::commit_copies();
    };
    int filled = stages_offset;
#pragma unroll 1
    for (int ahead = 1; ahead < Shape::stages; ++ahead, filled += stage_bytes) fill(filled);

    using A = typename Arithmetic::template Operand<typename Shape::ShareOfA>;
    using B = typename Arithmetic::template Operand<typename Shape::ShareOfB>;
    const int a_lane = A::lane_offset(job.a.unit, Shape::top());
    const int b_lane = B::lane_offset(job.b.unit, Shape::left()) + b_offset;
    A a[2];
    B b[2];
    int stage = stages_offset;
    const auto load = [&](int step) {
      a[step % 2].load(job.a.unit, stage + a_lane, step);
      b[step % 2].load(job.b.unit, stage + b_lane, step);
    };
    ptx::wait_for_copies<Shape::stages - 2>();
    ptx::sync_block();
    load(0);

#pragma unroll 1
    for (int left = static_cast<int>(work.depth.size()); left > 0; left -= depth) {
#pragma unroll
      for (int step = 0; step < steps; ++step) {
        if (step == steps - 1) {
          // Past this barrier the next stage is whole, and no warp reads this one again.
          ptx::wait_for_copies<Shape::stages - 2>();
          ptx::sync_block();
          filled = stage;
          stage = stage_after(stage);
        }
        load((step + 1) % steps);
        if (step == 0) fill(filled);
        Arithmetic::multiply(sums, a[step % 2], b[step % 2]);
      }
    }
  }
};

/// Each pairing of signs has its own instruction, and a choice inside the loop would spill the
/// sums.
template <class Tiles>
struct ByteLoop : DenseLoop<TensorCores<std::int8_t>, Tiles> {
  __device__ __forceinline__ static void run(const Job& job, const Work& work,
                                             typename Tiles::template Sums<std::int32_t>& sums) {
    const auto with_a = [&]<class A>(A) {
      if (job.b.type == Type::u8) {
        DenseLoop<TensorCores<A, std::uint8_t>, Tiles>::run(job, work, sums);
      } else {
        DenseLoop<TensorCores<A, std::int8_t>, Tiles>::run(job, work, sums);
      }
    };
    job.a.type == Type::u8 ? with_a(std::uint8_t{}) : with_a(std::int8_t{});
  }
};

/// For a few rows the time goes to reading B, so much of it is kept under way.
using FewRows = Tiling<16, 128, 1, 4, 128, 4>;
using Middling = Tiling<64, 128, 2, 2, 64, 4>;
/// 128 sums a thread, as many as the registers hold.
using Largest = Tiling<128, 256, 2, 4, 64, 4>;
/// The operands of f32 take more registers, and so do the sums of f64.
using ForSingles = Tiling<128, 128, 2, 4, 64, 4>;
using ForDoubles = Tiling<64, 128, 2, 4, 64, 4>;

}  // namespace tilemul::cuda
