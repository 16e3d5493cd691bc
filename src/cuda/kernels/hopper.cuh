// The persistent kernel for sm_90a. In each block one thread assigns work and starts TMA's copies,
// and two warpgroups multiply 64 rows each. A cluster is one of the schedule's workers: if it has
// two blocks, they take neighbouring rows, and each copies half of B for both.
#pragma once

#include <new>

#include "cuda/kernels/hopper_drain.cuh"
#include "cuda/kernels/hopper_ptx.cuh"

namespace tilemul::cuda::hopper {

inline constexpr int group_threads = 4 * fragment::warp_size;
inline constexpr int consumers = 2;
inline constexpr int block_threads = (1 + consumers) * group_threads;
inline constexpr int block_rows = consumers * box_lines;
inline constexpr int consumer_warps = 4 * consumers;
/// A block starts with 168 registers for each thread, and the producer hands most of its own over.
inline constexpr int producer_registers = 72;
inline constexpr int consumer_registers = 216;

inline constexpr int pipeline_bytes = 192 * kibibyte;
inline constexpr int most_stages = 8;

/// The start of shared memory. The stages follow, at the next multiple of `swizzle_bytes`.
struct Control {
  WorkQueue queue;
  /// The producer copies for the next work while the consumers drain the last.
  Work work[2];
  bool has_work[2];
  ptx::Barrier assigned[2];
  ptx::Barrier drained[2];
  ptx::Barrier full[most_stages];
  ptx::Barrier empty[most_stages];
  BiasRow bias[2][consumer_warps];
};

inline constexpr int shared_bytes = sizeof(Control) + swizzle_bytes + pipeline_bytes;

/// A place in a ring of `Size` barriers.
template <int Size>
struct Turn {
  int index = 0;
  int parity = 0;

  __device__ __forceinline__ void advance() {
    if (++index < Size) return;
    index = 0;
    parity ^= 1;
  }
};

/// One thread's view of the stages. Each has A's boxes, and then B's.
template <int Columns>
struct Pipeline {
  static constexpr int b_offset = consumers * box_bytes;
  static constexpr int stage_bytes = b_offset + (Columns / box_lines * box_bytes);
  static constexpr int stages = pipeline_bytes / stage_bytes;
  static_assert(stages <= most_stages);

  [[nodiscard]] __device__ __forceinline__ Word stage() const {
    const Word end_of_control = ptx::shared_address(&control) + Word{sizeof(Control)};
    return ((end_of_control + swizzle_bytes - 1) & ~Word{swizzle_bytes - 1}) +
           (turn.index * stage_bytes);
  }

  /// Tells the producer of every block that writes to this stage that this warp has done with it.
  __device__ __forceinline__ void release(int index) const {
    if (fragment::lane() < cluster) ptx::arrive_in_block(control.empty[index], fragment::lane());
  }

  Control& control;
  int cluster;
  Turn<stages> turn;
};

__device__ __forceinline__ int rank_in_cluster(const Job& job) {
  return ptx::block_index() & (job.cluster - 1);
}

__device__ __forceinline__ int stages_of(const Job& job, const Work& work) {
  return static_cast<int>(((work.depth.size() * job.a.bits / 8) + box_row_bytes - 1) /
                          box_row_bytes);
}

// ---- The producer ----

template <int Columns>
__device__ __forceinline__ void copy_operands(const Job& job, const Work& work,
                                              Pipeline<Columns>& pipeline) {
  const int rank = rank_in_cluster(job);
  const int a_item = static_cast<int>(job.batch.offset(job.a.batch, work.tile.item));
  const int b_item = static_cast<int>(job.batch.offset(job.b.batch, work.tile.item));
  const int top = static_cast<int>(work.tile.rows.begin) + (rank * block_rows);
  const int left = static_cast<int>(work.tile.columns.begin);
  const int depth = 8 * box_row_bytes / job.a.bits;
  int k = static_cast<int>(work.depth.begin);
#pragma unroll 1
  for (int count = stages_of(job, work); count > 0; --count, k += depth, pipeline.turn.advance()) {
    ptx::Barrier& full = pipeline.control.full[pipeline.turn.index];
    ptx::wait_for_phase(pipeline.control.empty[pipeline.turn.index], pipeline.turn.parity ^ 1);
    // What lies outside an operand arrives as zeros, and counts too.
    ptx::arrive_expecting(full, pipeline.stage_bytes);
    const auto copy = [&](int offset, int side, int line, int item, bool to_both) {
      const bool is_across_k = (side == 0 ? job.a : job.b).unit != 0;
      ptx::copy_box(pipeline.stage() + offset, job.maps[side], is_across_k ? line : k,
                    is_across_k ? k : line, item, full, to_both);
    };
#pragma unroll
    for (int box = 0; box < consumers; ++box)
      copy(box * box_bytes, 0, top + (box * box_lines), a_item, false);
#pragma unroll 1
    for (int box = rank; box < Columns / box_lines; box += job.cluster) {
      copy(pipeline.b_offset + (box * box_bytes), 1, left + (box * box_lines), b_item,
           job.cluster > 1);
    }
  }
}

template <int Columns>
__device__ __forceinline__ void produce(const Job& job, Pipeline<Columns> pipeline) {
  Control& control = pipeline.control;
  for (Turn<2> turn;; turn.advance()) {
    ptx::wait_for_phase(control.drained[turn.index], turn.parity ^ 1);
    const bool has_work =
        control.queue.take(control.work[turn.index], control.work[turn.index ^ 1]);
    control.has_work[turn.index] = has_work;
    ptx::arrive(control.assigned[turn.index]);
    if (!has_work) return;
    copy_operands(job, control.work[turn.index], pipeline);
  }
}

// ---- The consumers ----

/// Waits for the next stage, and starts its products.
template <class A, class B, bool TurnsA, bool TurnsB, int Columns, class Sum>
__device__ __forceinline__ void start_stage(ptx::Wgmma<A, B, TurnsA, TurnsB> instruction,
                                            const Pipeline<Columns>& pipeline,
                                            Sum (&sums)[Columns / 2], bool adds) {
  const Word a = pipeline.stage() + (((ptx::thread_index() / group_threads) - 1) * box_bytes);
  const Word b = pipeline.stage() + pipeline.b_offset;
  ptx::wait_for_phase(pipeline.control.full[pipeline.turn.index], pipeline.turn.parity);
  ptx::begin_products(sums);
#pragma unroll
  for (int step = 0; step < box_steps; ++step) {
    ptx::wgmma(instruction, sums, descriptor_of(a, TurnsA, step), descriptor_of(b, TurnsB, step),
               adds || step > 0);
  }
  ptx::commit_products();
}

/// One stage's products are always under way while the one before is given back.
template <class Instruction, int Columns, class Sum>
__device__ __forceinline__ void accumulate(Instruction instruction, int stages,
                                           Pipeline<Columns>& pipeline, Sum (&sums)[Columns / 2]) {
  int before = -1;
#pragma unroll 1
  do {
    start_stage(instruction, pipeline, sums, true);
    ptx::wait_for_products<1>(sums);
    if (before >= 0) pipeline.release(before);
    before = pipeline.turn.index;
    pipeline.turn.advance();
  } while (--stages > 0);
  ptx::wait_for_products<0>(sums);
  pipeline.release(before);
}

/// Calls `use` with a value of one of two types. The choice stays outside the main loop.
template <class IfTrue, class IfFalse, class Use>
__device__ __forceinline__ void choose(bool condition, const Use& use) {
  condition ? use(IfTrue{}) : use(IfFalse{});
}

/// f16 and bf16, along K or across it, and tf32.
struct Floats {
  using Sum = float;

  template <int Columns>
  __device__ __forceinline__ static void run(const Job& job, const Work& work, int /*top*/,
                                             Pipeline<Columns>& pipeline,
                                             Sum (&sums)[Columns / 2]) {
    const int stages = stages_of(job, work);
    if (job.a.type == Type::f32) {
      accumulate(ptx::Wgmma<tile::Tf32, tile::Tf32>{}, stages, pipeline, sums);
      return;
    }
    using Yes = std::true_type;
    using No = std::false_type;
    choose<Float16, BFloat16>(job.a.type == Type::f16, [&]<class Half>(Half) {
      choose<Yes, No>(job.a.unit != 0, [&]<class TurnsA>(TurnsA) {
        choose<Yes, No>(job.b.unit != 0, [&]<class TurnsB>(TurnsB) {
          accumulate(ptx::Wgmma<Half, Half, TurnsA::value, TurnsB::value>{}, stages, pipeline,
                     sums);
        });
      });
    });
  }
};

struct Bytes {
  using Sum = std::int32_t;

  template <int Columns>
  __device__ __forceinline__ static void run(const Job& job, const Work& work, int /*top*/,
                                             Pipeline<Columns>& pipeline,
                                             Sum (&sums)[Columns / 2]) {
    choose<std::uint8_t, std::int8_t>(job.a.type == Type::u8, [&]<class A>(A) {
      choose<std::uint8_t, std::int8_t>(job.b.type == Type::u8, [&]<class B>(B) {
        accumulate(ptx::Wgmma<A, B>{}, stages_of(job, work), pipeline, sums);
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
/// scales join there: one for each row of A, and one for all the tile's columns. Meanwhile the
/// other warpgroup has the tensor cores.
struct Float8s {
  using Sum = float;

  template <int Columns>
  __device__ __forceinline__ static void run(const Job& job, const Work& work, int top,
                                             Pipeline<Columns>& pipeline,
                                             Sum (&sums)[Columns / 2]) {
    const Tile& tile = work.tile;
    const auto scales_of_row = [&](int sum) {
      const Index row = tile.rows.begin + top + fragment::place_in_sums(fragment::lane(), sum).line;
      return LineScales(job, job.a_scale.elements, work, std::min(row, job.m - 1));
    };
    LineScales upper = scales_of_row(0);
    LineScales lower = scales_of_row(2);
    LineScales columns(job, job.b_scale.elements, work, tile.columns.begin);
    choose<tile::E4m3, tile::E5m2>(job.a.type == Type::e4m3, [&]<class A>(A) {
      choose<tile::E4m3, tile::E5m2>(job.b.type == Type::e4m3, [&]<class B>(B) {
        Sum part[Columns / 2] = {};
#pragma unroll 1
        for (int count = stages_of(job, work); count > 0; --count) {
          const float scales[3]{upper.next(), lower.next(), columns.next()};
          start_stage(ptx::Wgmma<A, B>{}, pipeline, part, false);
          ptx::wait_for_products<0>(part);
          pipeline.release(pipeline.turn.index);
          pipeline.turn.advance();
#pragma unroll
          for (int index = 0; index < Columns / 2; ++index)
            sums[index] = std::fma(part[index], scales[index / 2 % 2] * scales[2], sums[index]);
        }
      });
    });
  }
};

template <class Arithmetic, int Columns>
__device__ __forceinline__ void consume(const Job& job, Pipeline<Columns> pipeline) {
  Control& control = pipeline.control;
  const int warp = fragment::warp() - (group_threads / fragment::warp_size);
  const int top = (rank_in_cluster(job) * block_rows) + (warp * fragment::rows);
  for (Turn<2> turn;; turn.advance()) {
    ptx::wait_for_phase(control.assigned[turn.index], turn.parity);
    if (!control.has_work[turn.index]) return;
    const Work& work = control.work[turn.index];
    BiasRow& bias = control.bias[turn.index][warp];
    fetch_bias(job, work, bias);
    typename Arithmetic::Sum sums[Columns / 2] = {};
    Arithmetic::run(job, work, top, pipeline, sums);
    drain(job, work, ptx::block_index() / job.cluster, top, bias, sums);
    ptx::arrive(control.drained[turn.index]);
  }
}

template <class Arithmetic, int Columns>
__global__ void __launch_bounds__(block_threads, 1)
    multiply_tiles(const __grid_constant__ Job job) {
  const Pipeline<Columns> pipeline{in_shared<Control>(0), job.cluster, {}};
  Control& control = pipeline.control;
  if (ptx::thread_index() == 0) {
    new (&control.queue) WorkQueue(job, ptx::block_index() / job.cluster);
    control.work[1].is_continued = false;
    for (int index = 0; index < 2; ++index) {
      ptx::set_up(control.assigned[index], 1);
      ptx::set_up(control.drained[index], consumers * group_threads);
    }
    for (int index = 0; index < pipeline.stages; ++index) {
      ptx::set_up(control.full[index], 1);
      ptx::set_up(control.empty[index], consumer_warps * job.cluster);
    }
    ptx::publish_barriers();
  }
  ptx::sync_cluster();
  if (ptx::thread_index() < group_threads) {
    ptx::keep_registers<producer_registers>();
    if (ptx::thread_index() == 0) produce(job, pipeline);
  } else {
    ptx::take_registers<consumer_registers>();
    consume<Arithmetic>(job, pipeline);
  }
  // No block may end while its partner can still arrive at its barriers.
  ptx::sync_cluster();
}

template <class Arithmetic, int Columns>
Kernel kernel_of(Math math, int cluster) {
  int element_bytes = std::is_same_v<Arithmetic, Floats> ? 2 : 1;
  if (math == Math::tf32) element_bytes = 4;
  return {math,
          Reader::tma,
          cluster * block_rows,
          Columns,
          box_row_bytes / element_bytes,
          Pipeline<Columns>::stages,
          block_threads,
          shared_bytes,
          &multiply_tiles<Arithmetic, Columns>,
          cluster};
}

}  // namespace tilemul::cuda::hopper
