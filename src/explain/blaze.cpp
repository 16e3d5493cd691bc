// The tiling of the Stream-K example in Huawei's Blaze library, which is a split of K over the
// cores that the last wave leaves idle.
#include <algorithm>

#include "base/text.hpp"
#include "explain/timeline.hpp"

namespace tilemul {
namespace {

constexpr Index granule = 16;
/// An inner tile of A or B takes half of its buffer, so that the next can be loaded.
constexpr Index inner_bytes = 32 * kibibyte;
/// Rows along K are loaded in multiples of this many bytes.
constexpr Index load_bytes = 128;

std::string shape_text(const TileShape& tile) { return text(tile.m, "x", tile.n, "x", tile.k); }

void require_positive(const BlazeProblem& problem, int cores) {
  const TileShape& size = problem.size;
  if (std::min({size.m, size.n, size.k}) < 1 || std::max({size.m, size.n, size.k}) > INT32_MAX) {
    fail("the size is ", shape_text(size), "; Blaze takes sizes from 1 to ", INT32_MAX);
  }
  if (cores < 1 || cores > max_threads) fail("there are ", cores, " cores; use 1 to ", max_threads);
}

std::string usage_of(const Target& target, TypeTriple types, const NestedTiles& tiles) {
  const TileBytes needed = bytes_needed(types, tiles);
  const auto share = [](double bytes, Index size) {
    return text(bytes / 1024, " of ", size / kibibyte);
  };
  return text("L0 tile ", shape_text(tiles.inner), ", L1 tile ", shape_text(tiles.outer),
              tiles.outer_b_depth ? text(" (", *tiles.outer_b_depth, " deep in B)") : "", " in ",
              tiles.buffers, " buffers; KiB used: L1 ", share(needed.outer, target.outer_bytes),
              ", L0A ", share(needed.inner_a, target.inner_a_bytes), ", L0B ",
              share(needed.inner_b, target.inner_b_bytes), ", L0C ",
              share(needed.inner_c, target.inner_c_bytes));
}

void require_rules(const Target& target, TypeTriple types, const NestedTiles& tiles) {
  const TileRule broken = check_tiles(target, types, tiles);
  if (broken == TileRule::none) return;
  fail(name_of(types.a), " x ", name_of(types.b), " -> ", name_of(types.c), " on ", target.name,
       " breaks the rule ", message_of(broken),
       broken == TileRule::supported_types ? "" : text(" (", usage_of(target, types, tiles), ")"));
}

/// M and N of the tile, and in `why` how they came about.
TileShape choose_face(const Target& target, const BlazeProblem& problem, int cores,
                      std::string& why) {
  TileShape tile{bits_of(problem.types.a) == 32 ? 128 : 256, 256, granule};
  why = text("Blaze starts from tiles of ", tile.m, "x", tile.n);
  if (const TileRule broken = check_tiles(target, problem.types, {tile, tile});
      broken == TileRule::inner_c_buffer) {
    tile.m /= 2;
    why += text(", which here break the rule ", message_of(broken), "; so the model takes ", tile.m,
                "x", tile.n);
  }
  if (count_tiles(1, problem.size, tile) <= cores / 2) {
    const TileShape& size = problem.size;
    tile.m = round_up(ceil_div(size.m, ceil_div(size.m, tile.m)), granule);
    tile.n = round_up(ceil_div(size.n, ceil_div(size.n, tile.n)), granule);
    why += ". They fill at most half of the cores, so they shrink to an even share of M and N";
  }
  if (problem.tile_m || problem.tile_n) why = "the tile was given";
  return {problem.tile_m.value_or(tile.m), problem.tile_n.value_or(tile.n), granule};
}

Index inner_depth(const BlazeProblem& problem, const TileShape& face, Index slice) {
  const Index size = bits_of(problem.types.a) / 8;
  const Index unit = problem.transpose_a && !problem.transpose_b ? granule : load_bytes / size;
  const Index fitting = round_down(inner_bytes / size / std::max(face.m, face.n), unit);
  // The hardware pads a step to whole granules.
  return round_up(std::clamp<Index>(fitting, 1, slice), granule);
}

Timeline timeline_of(const BlazeTiling& tiling, Index depth, int cores) {
  Timeline timeline{"blaze", tiling.whole_tiles + tiling.split_tiles, depth, {}};
  for (int core = 0; core < cores; ++core) {
    std::vector<Stint>& stints = timeline.workers.emplace_back();
    if (tiling.whole_tiles > 0)
      stints.push_back({core, tiling.whole_tiles / cores, cores, 0, depth});
    if (core >= tiling.split_tiles * tiling.slices) continue;
    const Range slice =
        Range{0, depth}.slice(core % tiling.slices * tiling.slice_depth, tiling.slice_depth);
    stints.push_back({tiling.whole_tiles + (core / tiling.slices), 1, 1, slice.begin, slice.end});
  }
  return timeline;
}

}  // namespace

Explanation explain(const Target& target, const BlazeProblem& problem) {
  const int cores = problem.cores.value_or(target.cores);
  const TileShape& size = problem.size;
  require_positive(problem, cores);
  require_rules(target, problem.types, {target.granule, target.granule});
  Explanation result;
  const TileShape face = choose_face(target, problem, cores, result.kernel_reason);
  const Index tiles = count_tiles(1, size, face);
  const Index leftover = tiles % cores;
  Index slice = leftover == 0 ? size.k : ceil_div(size.k, cores / leftover);
  const Index step = problem.inner_k.value_or(inner_depth(problem, face, slice));
  if (problem.transpose_b && slice < size.k) slice = std::min(round_up(slice, granule), size.k);

  result.tile = {face.m, face.n, step};
  const TileShape outer = problem.outer.value_or(
      TileShape{face.m, face.n, 2 * std::clamp<Index>(step, 0, INT64_MAX / 2)});
  const BlazeTiling& tiling = result.blaze.emplace(BlazeTiling{
      .tiles = {outer, result.tile, problem.outer_b_depth, problem.buffers},
      .whole_tiles = tiles - leftover,
      .split_tiles = leftover,
      .slices = ceil_div(size.k, slice),
      .slice_depth = slice,
      .pads_rows = size.n > 64 && size.n % granule != 0 && size.m > 2 && size.m * size.n >= 256});
  require_rules(target, problem.types, tiling.tiles);

  result.timelines.push_back(timeline_of(tiling, size.k, cores));
  // Blaze may cut K more finely than its own step, and so may the others.
  add_timelines(result.timelines, tiles, size.k, std::min(step, slice), cores, false);
  result.kernel = text("Blaze's Stream-K example on ", target.name,
                       tiling.pads_rows ? ", with padded output rows" : "");
  result.blocking = usage_of(target, problem.types, tiling.tiles);
  result.workspace_bytes =
      result.timelines.front().partial_sums() * face.m * face.n * Index{sizeof(float)};
  result.schedule = "blaze";
  result.schedule_reason =
      tiling.slices == 1
          ? text(tiles, tiles == 1 ? " tile" : " tiles", " unsplit, ",
                 leftover == 0 ? 0 : cores - leftover, " cores idle in the last wave")
          : text(tiling.whole_tiles, " whole tiles, and ", leftover,
                 leftover == 1 ? " tile" : " tiles", " in ", tiling.slices, " slices of ", slice,
                 " k");
  return result;
}

}  // namespace tilemul
