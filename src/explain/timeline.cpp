// Making timelines, and reading figures off them.
#include "explain/timeline.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace tilemul {
namespace {

Timeline timeline_of(Schedule schedule, const WorkSplit& split, Index depth, Index step) {
  Timeline timeline{std::string(name_of(schedule)), split.tiles, depth, {}};
  for (int worker = 0; worker < split.workers; ++worker) {
    std::vector<Stint>& stints = timeline.workers.emplace_back();
    // As in the driver, shared work comes first, since nobody else could take it over.
    for (Cursor cursor(split, worker, 0); cursor.next();) {
      const Piece& piece = cursor.piece();
      const Index end = piece.chunks.end == split.chunks ? depth : piece.chunks.end * step;
      stints.push_back({piece.tile, 1, 1, piece.chunks.begin * step, end});
    }
    if (const Range own = split.whole_tiles_of(worker); !own.empty()) {
      stints.push_back({own.begin, own.size(), 1, 0, depth});
    }
  }
  return timeline;
}

bool is_part(const Stint& stint, Index depth) { return stint.k_end - stint.k_begin < depth; }

}  // namespace

Index count_tiles(Index batch, const TileShape& size, const TileShape& tile) {
  if (tile.m < 1 || tile.n < 1 || tile.k < 1) {
    fail("the tile is ", tile.m, "x", tile.n, "x", tile.k, ", which breaks the rule ",
         message_of(TileRule::positive_extents));
  }
  const Index down = blocks_in(size.m, tile.m);
  const Index across = blocks_in(size.n, tile.n);
  if (real(batch) * real(down) * real(across) * (real(blocks_in(size.k, tile.k)) + 1) > 0x1p50) {
    fail("there are more than 2^50 steps of tiles; use a smaller product or a larger tile");
  }
  return batch * down * across;
}

void add_timelines(std::vector<Timeline>& timelines, Index tiles, Index depth, Index step,
                   int workers, bool shares_full_wave) {
  const Index steps = std::max<Index>(blocks_in(depth, step), 1);
  const WorkSplit whole = data_parallel(tiles, steps, workers, steps, false);
  timelines.push_back(timeline_of(Schedule::data_parallel, whole, depth, step));
  timelines.push_back(timeline_of(Schedule::split_k, split_k(whole), depth, step));
  timelines.push_back(
      timeline_of(Schedule::stream_k, stream_k(whole, shares_full_wave), depth, step));
}

double Timeline::time_of(const Stint& stint) const {
  return real(stint.tiles) * (depth == 0 ? 1 : real(stint.k_end - stint.k_begin) / real(depth));
}

double Timeline::duration() const {
  double longest = 0;
  for (const std::vector<Stint>& stints : workers) {
    double time = 0;
    for (const Stint& stint : stints) time += time_of(stint);
    longest = std::max(longest, time);
  }
  return longest;
}

double Timeline::utilisation() const {
  return tiles == 0 ? 0 : std::min(real(tiles) / (duration() * real(std::ssize(workers))), 1.0);
}

int Timeline::idle_workers() const {
  return static_cast<int>(std::ranges::count_if(workers, &std::vector<Stint>::empty));
}

std::int64_t Timeline::shared_tiles() const {
  std::set<Index> shared;
  for (const std::vector<Stint>& stints : workers) {
    for (const Stint& stint : stints) {
      if (is_part(stint, depth)) shared.insert(stint.first_tile);
    }
  }
  return std::ssize(shared);
}

std::int64_t Timeline::partial_sums() const {
  Index count = 0;
  for (const std::vector<Stint>& stints : workers) {
    count +=
        std::ranges::count_if(stints, [&](const Stint& stint) { return is_part(stint, depth); });
  }
  return count;
}

}  // namespace tilemul
