// Stream-K's fix-up: a kernel of its own, which adds each shared tile's partial sums in order of K
// and applies the epilogue once. The stream orders it after the product, so nothing waits or spins.
#pragma once

#include "cuda/kernels/epilogue.cuh"
#include "cuda/kernels/hopper_ptx.cuh"
#include "cuda/kernels/stage.cuh"

namespace tilemul::cuda {

__device__ __forceinline__ SlotRun slots_of(const Job& job, int worker, Index tile) {
  SlotRun slots{0, 0};
  for (Cursor cursor = job.timetable.cursor(job.split, worker);
       cursor.next() && cursor.piece().tile <= tile;) {
    const Piece& piece = cursor.piece();
    if (piece.tile < tile) continue;
    if (slots.count == 0) slots.first = static_cast<int>((worker * job.slots) + piece.slot);
    slots.count += static_cast<int>(piece.partials);
  }
  return slots;
}

template <class Sum>
__device__ __forceinline__ TotalOf<Sum> as_total(Sum sum) {
  return sum;
}

template <class Sum>
__device__ __forceinline__ Run<TotalOf<Sum>> as_total(const Run<Sum>& sums) {
  return cast<TotalOf<Sum>>(sums);
}

/// The sum of one `Part` of all of a tile's slots: a run or an element. `within` counts the
/// elements before it.
template <class Sum, class Part>
__device__ __forceinline__ auto add_slots(const Job& job, std::span<const SlotRun> listed,
                                          int within) {
  const auto read = [&](int slot) {
    return ptx::read_global<Part>(reinterpret_cast<const Sum*>(job.partials) +
                                  (Index{slot} * job.slot_area) + within);
  };
  const int count = static_cast<int>(listed.size());
  auto total = as_total(Part{});
  if (job.split.chunks > job.split.span) {
    for (const SlotRun slots : listed) {
#pragma unroll 1
      for (int slot = 0; slot < slots.count; ++slot)
        total = total + as_total(read(slots.first + slot));
    }
    return total;
  }
  // Each sharer has one slot. Several are fetched at once, since each takes a trip to L2.
  constexpr int together = std::min(256 / int{sizeof(Part)}, 48);
#pragma unroll 1
  for (int sharer = 0; sharer < count; sharer += together) {
    Part fetched[together] = {};
#pragma unroll
    for (int next = 0; next < together; ++next) {
      if (sharer + next < count) fetched[next] = read(listed[sharer + next].first);
    }
#pragma unroll
    for (const Part& part : fetched) total = total + as_total(part);
  }
  return total;
}

/// Eight lanes add up one element each, which keeps more of the sharers under way at once. The
/// first of them gets the run.
template <class Sum>
__device__ __forceinline__ Run<TotalOf<Sum>> add_by_elements(const Job& job,
                                                             std::span<const SlotRun> listed,
                                                             int within, bool exists) {
  const int own = fragment::lane() % run_length;
  const TotalOf<Sum> total = exists ? add_slots<Sum, Sum>(job, listed, within + own) : 0;
  int next = 0;
  return each([&] { return ptx::exchange(total, next++); });
}

template <class Sum>
__global__ void __launch_bounds__(Passes::fold_threads, 1) fold(const __grid_constant__ Job job) {
  constexpr int threads = Passes::fold_threads;
  const int parts = ptx::block_count() / static_cast<int>(job.split.shared_tiles());
  const Index number = job.split.whole_tiles + (ptx::block_index() / parts);
  const Range sharers = job.split.sharers_of(number, 0);
  const std::span listed(&in_shared<SlotRun>(0), sharers.size());
  for (int sharer = ptx::thread_index(); sharer < sharers.size(); sharer += threads)
    listed[sharer] = slots_of(job, static_cast<int>(sharers.begin) + sharer, number);
  const Tile tile = job.timetable.tile(number);
  const int runs_in_row = static_cast<int>(ceil_div(tile.columns.size(), run_length));
  const int runs = static_cast<int>(tile.rows.size()) * runs_in_row;
  const int lanes = job.folds_by_elements ? run_length : 1;
  const int together = threads / lanes;
  ptx::sync_block();
  ptx::wait_for_earlier_kernels();
  // A tile that fell to one worker is finished.
  if (listed[0].count == 0) return;

  for (int first = ptx::block_index() % parts * together; first < runs; first += parts * together) {
    const int run = first + (ptx::thread_index() / lanes);
    const int row = run / runs_in_row;
    const int column = run % runs_in_row * run_length;
    const int within = (row * job.slot_width) + column;
    Run<TotalOf<Sum>> totals{};
    if (job.folds_by_elements) {
      totals = add_by_elements<Sum>(job, listed, within, run < runs);
    } else if (run < runs) {
      totals = add_slots<Sum, Run<Sum>>(job, listed, within);
    }
    if (run >= runs || ptx::thread_index() % lanes != 0) continue;
    const Index first_column = tile.columns.begin + column;
    const Spot spot{tile.item, tile.rows.begin + row, first_column,
                    count_from(first_column, job.n)};
    if constexpr (sizeof(Sum) == 4) {
      if (job.epilogue.is_direct && spot.count == run_length) {
        DirectStore(job, spot)(0, totals);
        continue;
      }
    }
    finish(job, spot, totals);
  }
}

}  // namespace tilemul::cuda
