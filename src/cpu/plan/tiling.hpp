// Tiling: how large the tiles are, and which of them are shared along K.
#pragma once

#include <span>

#include "cpu/plan/cost.hpp"
#include "schedule/last_wave.hpp"
#include "schedule/tile_grid.hpp"

namespace tilemul::cpu {

struct Tiling {
  TileGrid grid;
  WorkSplit split;
  /// The schedule that `split` follows; never `automatic`.
  Schedule schedule;
  double cycles;
};

/// The cheapest tiling for this many workers, by the cost model. If `groups` is not empty, those
/// are the rows of the tiles, and none has more than the problem.
Tiling choose_tiling(const Problem& problem, const KernelSet& set, const Blocking& blocking,
                     const Request& request, int workers, std::span<const RowGroup> groups = {});

/// Equal shares of the batch or of the rows, without a search; empty for a job that repays one.
std::optional<Tiling> share_evenly(const Problem& problem, const KernelSet& set,
                                   const Blocking& blocking, const Request& request);

/// From one row of a tile's sums to the next.
Index sums_stride(const KernelSet& set, Index columns);

}  // namespace tilemul::cpu
