// The fold: adding up the partial sums of shared tiles in order of K.
#pragma once

#include <cstddef>

#include "cpu/plan/plan.hpp"

namespace tilemul::cpu {

/// Folds one round's partial sums for `rows` (counted within the tile) of shared tile `number`,
/// and after the last round writes those rows of C.
void fold_rows(const Plan& plan, const Problem& problem, const Pointers& data, std::byte* workspace,
               Index number, Index round, Range rows);

/// Calls `visit(tile number, rows)` for `worker`'s even share of all the shared tiles' rows.
template <class Visit>
void for_each_fold_strip(const Tiling& tiling, int worker, const Visit& visit) {
  const WorkSplit& split = tiling.split;
  const Index height = tiling.grid.rows.largest();
  const Range share = even_share(split.shared_tiles() * height, split.workers, worker);
  for (Index row = share.begin; row < share.end;) {
    const Range rows = Range{0, height}.slice(row % height, share.end - row);
    visit(split.whole_tiles + (row / height), rows);
    row += rows.size();
  }
}

}  // namespace tilemul::cpu
