// Tiling: how large the tiles are, and which of them are shared along K.
#pragma once

#include <span>

#include "cpu/plan/cost.hpp"
#include "schedule/stream_k.hpp"
#include "schedule/tile_grid.hpp"

namespace tilemul::cpu {

struct Tiling {
  TileGrid grid;
  WorkSplit split;
  /// The schedule that `split` follows; never `automatic`.
  Schedule schedule;
  double cycles;
};

struct TilingRequest {
  const Problem& problem;
  const KernelSet& set;
  const Blocking& blocking;
  const Rates& rates;
  const Caches& caches;
  int workers;
  Schedule schedule;
  Determinism determinism;
  /// If not empty, these are the rows of the tiles, and none has more than the problem.
  std::span<const RowGroup> groups;
};

/// The cheapest tiling by the cost model.
Tiling choose_tiling(const TilingRequest& request);

/// The most partial sums that any worker publishes in any round.
Index most_partials(const WorkSplit& split);

/// From one row of a tile's sums to the next.
Index sums_stride(const KernelSet& set, Index columns);

}  // namespace tilemul::cpu
