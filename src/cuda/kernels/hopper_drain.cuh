// Where a Hopper warp's 16 rows of sums go. They fill its registers and the stages fill shared
// memory, so it either stores C itself, or leaves them in a slot before it calls anything.
#pragma once

#include "cuda/kernels/drain.cuh"

namespace tilemul::cuda::hopper {

/// One run for each lane, which covers the widest tile.
struct BiasRow {
  Run<float> runs[fragment::warp_size];
};

template <class T>
struct alignas(2 * sizeof(T)) Pair {
  T first;
  T second;
};

__device__ __forceinline__ bool stores_directly(const Job& job, const Work& work) {
  return job.epilogue.is_direct && work.slot < 0 && work.tile.columns.size() % run_length == 0;
}

/// It comes before the main loop, while registers are free.
__device__ __forceinline__ void fetch_bias(const Job& job, const Work& work, BiasRow& row) {
  if (!stores_directly(job, work)) return;
  const Index column = work.tile.columns.begin + (fragment::lane() * run_length);
  // Adding minus zero changes nothing.
  row.runs[fragment::lane()] =
      job.epilogue.bias.is_given && column < work.tile.columns.end
          ? load<float>(job.epilogue.bias, job.batch, {work.tile.item, 0, column, run_length})
          : run_of(-0.0F);
  ptx::sync_warp();  // Only orders memory, since `wgmma` brings the lanes together anyway.
}

/// Each lane of a quad has one word of four runs, and gets all of one run.
__device__ __forceinline__ void exchange_in_quad(Word (&words)[4]) {
#pragma unroll
  for (int mask = 1; mask <= 2; ++mask) {
    const bool is_high = (fragment::lane() & mask) != 0;
#pragma unroll
    for (int low = 0; low < 4; ++low) {
      if ((low & mask) != 0) continue;
      const Word received = ptx::exchange(is_high ? words[low] : words[low | mask], mask);
      words[low] = is_high ? received : words[low];
      words[low | mask] = is_high ? words[low | mask] : received;
    }
  }
}

/// The first `count` runs of a quad's row. `pair_in(run)` is this lane's part of one. Every store
/// fills whole sectors of the cache.
template <int Runs, class Stored, class PairIn>
__device__ __forceinline__ void store_row(Stored* first, int count, const PairIn& pair_in) {
  const int in_quad = fragment::lane() % 4;
  if constexpr (sizeof(Stored) == 4) {
#pragma unroll
    for (int run = 0; run < Runs; ++run) {
      if (run < count) ptx::write_global(first + (run * run_length) + (2 * in_quad), pair_in(run));
    }
  } else {
#pragma unroll
    for (int run = 0; run < Runs; run += 4) {
      struct alignas(piece_bytes) {
        Word words[4];
      } packed;
#pragma unroll
      for (int next = 0; next < 4; ++next) {
        const Pair<float> pair = pair_in(run + next);
        packed.words[next] = ptx::pack_pair<Stored>(pair.first, pair.second);
      }
      exchange_in_quad(packed.words);
      if (run + in_quad < count) ptx::write_global(first + ((run + in_quad) * run_length), packed);
    }
  }
}

template <class Stored, class Sum, int Count>
__device__ __forceinline__ void store_as(const Job& job, const Work& work, int top,
                                         const BiasRow& bias, const Sum (&sums)[Count]) {
  const Elements& c = job.epilogue.c;
  const auto alpha = static_cast<float>(job.epilogue.alpha);
  const fragment::Place place = fragment::place_in_sums(fragment::lane(), 0);
  const int runs = static_cast<int>(work.tile.columns.size()) / run_length;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const Index row = work.tile.rows.begin + top + place.line + (8 * half);
    const int stored_runs = row < job.m ? runs : 0;
    auto* const first = reinterpret_cast<Stored*>(const_cast<std::byte*>(c.data) +
                                                  job.batch.offset(c.batch, work.tile.item) +
                                                  (row * (c.rows.outer / 2))) +
                        work.tile.columns.begin;
    const auto finished = [&](int run) -> Pair<Sum> {
      const Sum* const own = &sums[(4 * run) + (2 * half)];
      if constexpr (std::is_integral_v<Sum>) {
        return {own[0], own[1]};
      } else {
        const auto added = *reinterpret_cast<const Pair<float>*>(&bias.runs[run].at[place.along]);
        return {(own[0] * alpha) + added.first, (own[1] * alpha) + added.second};
      }
    };
    store_row<Count / 4>(first, stored_runs, finished);
  }
}

/// The warp's rows of a slot go through the general epilogue.
template <class Sum>
__device__ __noinline__ void finish_from_slot(const Job& job, const Work& work, int worker, int top,
                                              const Sum* slot) {
  const Index width = job.grid.columns.granule;
  const int runs_in_row = static_cast<int>(ceil_div(work.tile.columns.size(), run_length));
  const int rows = static_cast<int>(std::min(work.tile.rows.size() - top, Index{fragment::rows}));
#pragma unroll 1
  for (int run = fragment::lane(); run < rows * runs_in_row; run += fragment::warp_size) {
    const int row = top + (run / runs_in_row);
    const int column = run % runs_in_row * run_length;
    const Index within = (row * width) + column;
    const Index first_column = work.tile.columns.begin + column;
    add_span(
        job, work, worker, within,
        {work.tile.item, work.tile.rows.begin + row, first_column, count_from(first_column, job.n)},
        ptx::read_global<Run<Sum>>(slot + within));
  }
}

/// The warp's sums start at row `top` of the tile.
template <class Sum, int Count>
__device__ __forceinline__ void drain(const Job& job, const Work& work, int worker, int top,
                                      const BiasRow& bias, const Sum (&sums)[Count]) {
  if (top >= work.tile.rows.size()) return;
  if (stores_directly(job, work)) {
    if constexpr (std::is_floating_point_v<Sum>) {
      if (job.epilogue.c.type == Type::f16) return store_as<Float16>(job, work, top, bias, sums);
      if (job.epilogue.c.type == Type::bf16) return store_as<BFloat16>(job, work, top, bias, sums);
    }
    return store_as<Sum>(job, work, top, bias, sums);
  }
  constexpr int width = 2 * Count;
  const Index number = work.slot >= 0 ? work.slot : job.first_own_slot + worker;
  Sum* const slot = reinterpret_cast<Sum*>(job.partials) + (number * job.grid.rows.granule * width);
  const fragment::Place place = fragment::place_in_sums(fragment::lane(), 0);
  const Index columns = work.tile.columns.size();
#pragma unroll
  for (int index = 0; index < Count; index += 2) {
    const int row = top + place.line + (index / 2 % 2 * 8);
    if (index / 4 * run_length < columns) {
      ptx::write_global(slot + (row * width) + (index / 4 * run_length) + place.along,
                        Pair<Sum>{sums[index], sums[index + 1]});
    }
  }
  if (work.slot >= 0) return;
  ptx::sync_warp();
  finish_from_slot(job, work, worker, top, slot);
}

}  // namespace tilemul::cuda::hopper
