// Where a Hopper warp's 16 rows of sums go: to a slot for the fold, to its running total, or
// through one of the two epilogues.
#pragma once

#include "cuda/kernels/drain.cuh"
#include "cuda/kernels/hopper_epilogue.cuh"

namespace tilemul::cuda::hopper {

/// Two strips of sums, which start at `corner`, go through the general epilogue, as far as
/// `columns`.
template <class Sum>
__device__ __noinline__ void finish_strips(const Job& job, const Work& work, int offset,
                                           Corner corner, int columns) {
  constexpr int runs_in_strip = strip_columns<Sum> / run_length;
  const int run = fragment::lane() % (2 * runs_in_strip);
  const int left = corner.left + (run * run_length);
  const Index column = work.tile.columns.begin + left;
  if (run * run_length >= columns) return;
#pragma unroll 1
  for (int down = fragment::lane() / (2 * runs_in_strip);
       down < strip_rows && corner.top + down < work.tile.rows.size();
       down += fragment::warp_size / (2 * runs_in_strip)) {
    using Piece = Several<Sum, run_length / 2>;
    const int at = offset + (run / runs_in_strip * strip_bytes) +
                   place_in_strip(down, run % runs_in_strip * int{sizeof(Run<Sum>)});
    const std::array pieces{in_block<Piece>(at), in_block<Piece>(at ^ piece_bytes)};
    const int top = corner.top + down;
    const Spot spot{work.tile.item, work.tile.rows.begin + top, column, count_from(column, job.n)};
    if constexpr (std::is_integral_v<Sum>) {
      add_span(job, work, Seat(job.block.cluster).worker, (top * job.slot_width) + left, spot,
               bits_as<Run<Sum>>(pieces));
    } else {
      finish(job, spot, bits_as<Run<Sum>>(pieces));
    }
  }
}

/// Calls `visit(address, index of the first sum)` for each of the lane's pairs in a whole tile of
/// sums.
template <int Count, class Sum, class Visit>
__device__ __forceinline__ void for_each_pair(const Job& job, const Work& work, Corner corner,
                                              int columns, Sum* tile, const Visit& visit) {
  const fragment::Place place = fragment::place_in_sums(fragment::lane(), 0);
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int row = corner.top + place.line + (8 * half);
    Sum* const first = tile + (row * job.slot_width) + corner.left + place.along;
    const int present = row < work.tile.rows.size() ? columns : 0;
#pragma unroll
    for (int run = 0; run < Count / 4; ++run) {
      if (run * run_length < present) visit(first + (run * run_length), (4 * run) + (2 * half));
    }
  }
}

template <class Sum, int Count>
__device__ __forceinline__ void drain(const Job& job, const Work& work, Corner corner, Turn turn,
                                      Strips& strips, Sum (&sums)[Count]) {
  const auto [columns, fits_registers] = Portion(job, work, corner);
  if (columns <= 0) return;
  // The running totals of integers are wider than their sums, so the general epilogue keeps those.
  constexpr bool keeps_total = std::is_floating_point_v<Sum>;
  Sum* const total =
      reinterpret_cast<Sum*>(job.totals) + (Index{Seat(job.block.cluster).worker} * job.slot_area);
  if (keeps_total && work.continues) {
    for_each_pair<Count>(job, work, corner, columns, total, [&](Sum* pair, int index) {
      const auto [first, second] = ptx::read_global<Pair<Sum>>(pair);
      sums[index] += first;
      sums[index + 1] += second;
    });
  }
  if (work.slot >= 0 || (keeps_total && work.is_continued)) {
    Sum* const slot = reinterpret_cast<Sum*>(job.partials) + (work.slot * job.slot_area);
    for_each_pair<Count>(job, work, corner, columns, work.slot >= 0 ? slot : total,
                         [&](Sum* pair, int index) {
                           ptx::write_global(pair, Pair<Sum>{sums[index], sums[index + 1]});
                         });
    return;
  }
  if (fits_registers && (keeps_total || work.is_all_of_k())) {
    const auto scales = [&]() -> const Scales& {
      return fetch_scales(job, work, corner, in_block<Scales>(strips.take_two()));
    };
    return finish_in_registers(job, work, corner, squares_of(columns), turn, strips, scales, sums);
  }
#pragma unroll
  for (int first = 0; first < 2 * Count; first += 2 * strip_columns<Sum>) {
    if (first >= columns) break;
    const int offset = strips.take_two();
    fill_strip<Sum>(offset, first, sums);
    fill_strip<Sum>(offset + strip_bytes, first + strip_columns<Sum>, sums);
    ptx::sync_warp();
    finish_strips<Sum>(job, work, offset, {corner.top, corner.left + first}, columns - first);
  }
}

}  // namespace tilemul::cuda::hopper
