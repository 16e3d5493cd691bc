// The ways of running the last partial wave of tiles that a schedule allows. Every planner ranks
// these by its own costs.
#pragma once

#include "schedule/stream_k.hpp"
#include "tilemul/options.hpp"

namespace tilemul {

/// Calls `visit(schedule, split)` for each way that `wanted` allows, given the split that shares no
/// tile. A way may turn out to share none either, and whole tiles are the planner's own fallback.
template <class Visit>
constexpr void for_each_sharing(Schedule wanted, const WorkSplit& whole, bool and_full_wave,
                                const Visit& visit) {
  const bool is_free = wanted == Schedule::automatic;
  if (is_free || wanted == Schedule::split_k) visit(Schedule::split_k, split_k(whole));
  if (is_free || wanted == Schedule::stream_k)
    visit(Schedule::stream_k, stream_k(whole, and_full_wave));
}

/// Calls `visit(tile number, rows)` for `worker`'s even share of all the shared tiles' rows, of
/// which each has up to `height`.
template <class Visit>
void for_each_fold_strip(const WorkSplit& split, Index height, int worker, const Visit& visit) {
  const Range share = even_share(split.shared_tiles() * height, split.workers, worker);
  for (Index row = share.begin; row < share.end;) {
    const Range rows = Range{0, height}.slice(row % height, share.end - row);
    visit(split.whole_tiles + (row / height), rows);
    row += rows.size();
  }
}

/// The most partial sums that any worker publishes in any round.
constexpr Index most_partials(const WorkSplit& split) {
  Index most = 0;
  for (int worker = 0; worker < split.sharers; ++worker) {
    // All rounds but the last are alike.
    most = std::max(most, partials_of(split, worker, 0));
    if (split.rounds() > 1) most = std::max(most, partials_of(split, worker, split.rounds() - 1));
  }
  return most;
}

}  // namespace tilemul
