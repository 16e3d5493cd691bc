// The main loops of a Hopper warpgroup, one for each kind of arithmetic.
#pragma once

#include "cuda/kernels/hopper_block.cuh"
#include "cuda/kernels/hopper_wgmma.cuh"

namespace tilemul::cuda::hopper {

/// One consumer's view of the stages.
struct Pipeline {
  __device__ __forceinline__ void wait() const {
    ptx::wait_for_phase(control().full[turn.index], turn.parity);
  }

  /// Starts the stage's products with `Width` of B's columns, from `first`.
  template <int Width, class A, class B, bool TurnsA, bool TurnsB, class Sum, int Count>
  __device__ __forceinline__ void start(ptx::Wgmma<A, B, TurnsA, TurnsB> instruction,
                                        Sum (&sums)[Count], bool adds, int first = 0) const {
    const Word stage = address_of(offset_of_stage(turn.index, block));
    const Word a = stage + (warpgroup * box_bytes);
    const Word b = stage + (block.warpgroups * box_bytes) + (first * box_row_bytes);
    ptx::begin_products(sums);
#pragma unroll
    for (int step = 0; step < box_steps; ++step) {
      ptx::wgmma<Width>(instruction, sums, descriptor_of(a, TurnsA, step),
                        descriptor_of(b, TurnsB, step), adds || step > 0);
    }
    ptx::commit_products();
  }

  /// Tells the producer of every block that shares its copies that this warp has done with a stage.
  __device__ __forceinline__ void release(int index) const {
    if (fragment::lane() < block.cluster.area())
      ptx::arrive_in_block(control().empty[index], first_rank + fragment::lane());
  }

  __device__ __forceinline__ void advance() { turn.advance(block.stages); }

  const BlockShape& block;
  int warpgroup;
  /// Of those blocks.
  int first_rank;
  Turn turn;
};

/// Calls `use` with the block's columns as a constant.
template <int Widest, int Narrowest, class Use>
__device__ __forceinline__ void with_width(const BlockShape& block, const Use& use) {
  if constexpr (Widest > Narrowest) {
    if (block.columns < Widest) return with_width<Widest - column_step, Narrowest>(block, use);
  }
  use(std::integral_constant<int, Widest>{});
}

/// One stage's products are always under way while the one before is given back.
template <int Width, class Instruction, class Sum, int Count>
__device__ __forceinline__ void accumulate_width(Instruction instruction, int stages,
                                                 Pipeline& pipeline, Sum (&sums)[Count]) {
  int before = -1;
#pragma unroll 1
  do {
    pipeline.wait();
    pipeline.start<Width>(instruction, sums, true);
    ptx::wait_for_products<1>(sums);
    if (before >= 0) pipeline.release(before);
    before = pipeline.turn.index;
    pipeline.advance();
  } while (--stages > 0);
  ptx::wait_for_products<0>(sums);
  pipeline.release(before);
}

template <class A, class B, bool TurnsA, bool TurnsB, class Sum, int Count>
__device__ __forceinline__ void accumulate(ptx::Wgmma<A, B, TurnsA, TurnsB> instruction, int stages,
                                           Pipeline& pipeline, Sum (&sums)[Count]) {
  if constexpr (TurnsB) {
    accumulate_width<2 * Count>(instruction, stages, pipeline, sums);
  } else {
    with_width<2 * Count, narrowest_for(2 * Count, false)>(pipeline.block, [&]<class Width>(Width) {
      accumulate_width<Width::value>(instruction, stages, pipeline, sums);
    });
  }
}

/// f16 and bf16, along K or across it, and tf32.
struct Floats {
  using Sum = float;

  template <int Count>
  __device__ __forceinline__ static void run(const Job& job, const Work& work, Corner /*corner*/,
                                             Pipeline& pipeline, Sum (&sums)[Count]) {
    const int stages = stages_of(job, work.depth);
    if (job.a.type == Type::f32) {
      accumulate(ptx::Wgmma<tile::Tf32, tile::Tf32>{}, stages, pipeline, sums);
      return;
    }
    using Yes = std::true_type;
    using No = std::false_type;
    choose<Float16, BFloat16>(job.a.type == Type::f16, [&]<class Half>(Half) {
      choose<Yes, No>(job.block.is_across_k[0], [&]<class TurnsA>(TurnsA) {
        choose<Yes, No>(job.block.is_across_k[1], [&]<class TurnsB>(TurnsB) {
          accumulate(ptx::Wgmma<Half, Half, TurnsA::value, TurnsB::value>{}, stages, pipeline,
                     sums);
        });
      });
    });
  }
};

struct Bytes {
  using Sum = std::int32_t;

  template <int Count>
  __device__ __forceinline__ static void run(const Job& job, const Work& work, Corner /*corner*/,
                                             Pipeline& pipeline, Sum (&sums)[Count]) {
    choose<std::uint8_t, std::int8_t>(job.a.type == Type::u8, [&]<class A>(A) {
      choose<std::uint8_t, std::int8_t>(job.b.type == Type::u8, [&]<class B>(B) {
        accumulate(ptx::Wgmma<A, B>{}, stages_of(job, work.depth), pipeline, sums);
      });
    });
  }
};

/// Walks the f32 scales of one line along K. Each holds for whole stages.
class LineScales {
 public:
  __device__ __forceinline__ LineScales(const Job& job, const Elements& scales, const Work& work,
                                        Index line)
      : along_(scales.columns) {
    if (scales.data == nullptr) return;
    address_ =
        scales.data +
        ((scales.row_offset(job.batch, work.tile.item, line) + along_.offset(work.depth.begin)) /
         2);
    depth_left_ = static_cast<int>(along_.block) -
                  (static_cast<int>(work.depth.begin) % static_cast<int>(along_.block));
  }

  /// That of the next stage.
  __device__ __forceinline__ float next() {
    const float scale = address_ == nullptr ? 1 : ptx::read_global<float>(address_);
    depth_left_ -= box_row_bytes;
    if (depth_left_ == 0) {
      address_ += along_.outer >> 1;
      depth_left_ = static_cast<int>(along_.block);
    }
    return scale;
  }

 private:
  const Axis& along_;
  const std::byte* address_ = nullptr;
  int depth_left_ = 0;
};

/// The instruction keeps only about 14 bits of a sum, so each stage's are added up in f32. Block
/// scales join there: one for each row of A, and one for all the block's columns. Meanwhile the
/// other warpgroup has the tensor cores.
struct Float8s {
  using Sum = float;

  /// `add(total, sum, index)` is the new total. The widest tile has room for half a stage's sums.
  template <int Columns, int Count, class Instruction, class Prepare, class Add>
  __device__ __forceinline__ static void promote(Instruction instruction, int stages,
                                                 Pipeline& pipeline, Sum (&sums)[Count],
                                                 const Prepare& prepare, const Add& add) {
    constexpr int width = Columns == widest_block ? Columns / 2 : Columns;
    Sum part[width / 2] = {};
#pragma unroll 1
    for (; stages > 0; --stages, pipeline.advance()) {
      pipeline.wait();
#pragma unroll
      for (int first = 0; first < Columns; first += width) {
        pipeline.start<width>(instruction, part, false, first);
        if (first == 0) prepare();
        ptx::wait_for_products<0>(part);
        if (first + width == Columns) pipeline.release(pipeline.turn.index);
#pragma unroll
        for (int index = 0; index < width / 2; ++index)
          sums[(first / 2) + index] = add(sums[(first / 2) + index], part[index], index);
      }
    }
  }

  template <int Count, class Instruction>
  __device__ __forceinline__ static void promote_scaled(Instruction instruction, const Job& job,
                                                        const Work& work, Corner corner,
                                                        Pipeline& pipeline, Sum (&sums)[Count]) {
    const Tile& tile = work.tile;
    const auto scales_of_row = [&](int sum) {
      const Index row =
          tile.rows.begin + corner.top + fragment::place_in_sums(fragment::lane(), sum).line;
      return LineScales(job, job.a_scale.elements, work, std::min(row, job.m - 1));
    };
    LineScales upper = scales_of_row(0);
    LineScales lower = scales_of_row(2);
    LineScales columns(job, job.b_scale.elements, work,
                       std::min(tile.columns.begin + corner.left, job.n - 1));
    // They are read a stage ahead, since a trip to L2 takes longer than one.
    float ahead[3]{upper.next(), lower.next(), columns.next()};
    float scales[2]{};
    int left = stages_of(job, work.depth);
    const auto prepare = [&] {
      scales[0] = ahead[0] * ahead[2];
      scales[1] = ahead[1] * ahead[2];
      if (--left == 0) return;
      ahead[0] = upper.next();
      ahead[1] = lower.next();
      ahead[2] = columns.next();
    };
    promote<2 * Count>(
        instruction, left, pipeline, sums, prepare,
        [&](Sum total, Sum sum, int index) { return std::fma(sum, scales[index / 2 % 2], total); });
  }

  template <int Count>
  __device__ __forceinline__ static void run(const Job& job, const Work& work, Corner corner,
                                             Pipeline& pipeline, Sum (&sums)[Count]) {
    choose<tile::E4m3, tile::E5m2>(job.a.type == Type::e4m3, [&]<class A>(A) {
      choose<tile::E4m3, tile::E5m2>(job.b.type == Type::e4m3, [&]<class B>(B) {
        if constexpr (2 * Count <= widest_scaled) {
          if (job.a_scale.elements.is_given || job.b_scale.elements.is_given)
            return promote_scaled(ptx::Wgmma<A, B>{}, job, work, corner, pipeline, sums);
        }
        with_width<2 * Count, narrowest_for(2 * Count, true)>(
            pipeline.block, [&]<class Width>(Width) {
              promote<Width::value>(
                  ptx::Wgmma<A, B>{}, stages_of(job, work.depth), pipeline, sums, [] {},
                  [](Sum total, Sum sum, int /*index*/) { return total + sum; });
            });
      });
    });
  }
};

}  // namespace tilemul::cuda::hopper
