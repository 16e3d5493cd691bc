// Stream-K's fix-up: a kernel of its own, which adds each shared tile's partial sums in order of K
// and applies the epilogue once. The stream orders it after the product, so nothing waits or spins.
#pragma once

#include "cuda/kernels/epilogue.cuh"
#include "cuda/kernels/stage.cuh"

namespace tilemul::cuda {

__device__ __forceinline__ SlotRun slots_of(const Job& job, int worker, Index tile) {
  SlotRun slots{0, 0};
  for (Cursor cursor(job.split, worker, 0); cursor.next() && cursor.piece().tile <= tile;) {
    const Piece& piece = cursor.piece();
    if (piece.tile < tile) continue;
    if (slots.count == 0) slots.first = static_cast<int>((worker * job.slots) + piece.slot);
    slots.count += static_cast<int>(piece.partials);
  }
  return slots;
}

template <class Sum>
__global__ void __launch_bounds__(Passes::threads, 1) fold(const __grid_constant__ Job job) {
  using Total = TotalOf<Sum>;
  const int parts = ptx::block_count() / static_cast<int>(job.split.shared_tiles());
  const Index number = job.split.whole_tiles + (ptx::block_index() / parts);
  const Range sharers = job.split.sharers_of(number, 0);
  const int count = static_cast<int>(sharers.size());
  SlotRun* const listed = &in_shared<SlotRun>(0);
  for (int sharer = ptx::thread_index(); sharer < count; sharer += Passes::threads)
    listed[sharer] = slots_of(job, static_cast<int>(sharers.begin) + sharer, number);
  ptx::sync_block();
  // A tile that fell to one worker is finished.
  if (listed[0].count == 0) return;

  const Tile tile = job.grid.tile(number);
  const Index width = job.grid.columns.granule;
  const Index slot_bytes = job.grid.rows.granule * width * Index{sizeof(Sum)};
  const int runs_in_row = static_cast<int>(ceil_div(tile.columns.size(), run_length));
  for (int run = (ptx::block_index() % parts * Passes::threads) + ptx::thread_index();
       run < tile.rows.size() * runs_in_row; run += parts * Passes::threads) {
    const int row = run / runs_in_row;
    const int column = run % runs_in_row * run_length;
    const std::byte* const first = job.partials + (((row * width) + column) * Index{sizeof(Sum)});
    const auto read = [&](int slot) {
      return ptx::read_global<Run<Sum>>(first + (slot * slot_bytes));
    };
    Run<Total> totals = run_of(Total{});
    // Several workers' first partial sums are fetched at once, since each takes a trip to L2.
    constexpr int together = 32 / sizeof(Sum);
    for (int sharer = 0; sharer < count; sharer += together) {
      Run<Sum> fetched[together];
#pragma unroll
      for (int next = 0; next < together; ++next)
        fetched[next] = read(listed[std::min(sharer + next, count - 1)].first);
#pragma unroll
      for (int next = 0; next < together; ++next) {
        if (sharer + next >= count) break;
        const SlotRun slots = listed[sharer + next];
        totals = totals + cast<Total>(fetched[next]);
#pragma unroll 1
        for (int slot = 1; slot < slots.count; ++slot)
          totals = totals + cast<Total>(read(slots.first + slot));
      }
    }
    const Index first_column = tile.columns.begin + column;
    finish(job, {tile.item, tile.rows.begin + row, first_column, count_from(first_column, job.n)},
           totals);
  }
}

}  // namespace tilemul::cuda
