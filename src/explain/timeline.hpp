// The timelines of the three schedules, from the cursors that the driver itself follows.
#pragma once

#include <vector>

#include "schedule/stream_k.hpp"
#include "tilemul/explain.hpp"

namespace tilemul {

/// Refuses counts so large that their units could not be numbered.
Index count_tiles(Index batch, const TileShape& size, const TileShape& tile);

/// Appends data_parallel, split_k and stream_k. K is cut at multiples of `step`.
void add_timelines(std::vector<Timeline>& timelines, Index tiles, Index depth, Index step,
                   int workers, bool shares_full_wave);

}  // namespace tilemul
