// Tiling: a short search over tile grids for each schedule, ranked by the cost model.
#include "cpu/plan/tiling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "cpu/finish/epilogue.hpp"
#include "cpu/plan/sizing.hpp"
#include "cpu/stage/decode.hpp"
#include "format/summation.hpp"

namespace tilemul::cpu {
namespace {

/// Cores differ in speed, and the slowest one's last tile cannot be stolen. Charging this share of
/// a tile makes tiles smaller wherever that costs little.
constexpr double straggler_share = 0.01;
/// What tiles that meet in the middle of a register tile cost over those that do not.
constexpr double halving_cost = 1.04;
/// A job this long pays for tiles that idle workers can steal...
constexpr double long_job = 1e6;
/// ...unless its products are so small that finding each tile would cost as much as computing it.
constexpr double tiny_product = 8000;
/// The limits of tiles that are cut only to be stolen: their cycles and rows, and how many a worker
/// has.
constexpr double briefest_tile = 16000;
constexpr Index fewest_stolen_rows = 48;
constexpr Index most_stolen_tiles = 32;
/// With fewer rows than this per worker, workers would spend their time staging the same B.
constexpr Index rows_per_staging = 48;

/// How finely each axis of C can be cut at next to no cost; zero if it cannot.
struct FreeCuts {
  Index rows = 0;
  Index columns = 0;
};

/// Such tiles stage nothing twice, and a worker's next one goes on where its last ended.
FreeCuts free_cuts(const Problem& problem, const Blocking& blocking) {
  if (blocking.passes_over_words_in_place())
    return {.columns = ceil_div(problem.n, blocking.columns)};
  const AccessTraits& access = traits_of(blocking.kernel->access);
  if (access.runs_along_k && !access.streams_a && problem.n > problem.m &&
      blocking.a == Supply::in_place)
    return {.columns = problem.n / fewest_columns};
  if (blocking.keeps_all_of_b(problem) && problem.c.rows_contiguous())
    return {.rows = problem.m / fewest_stolen_rows};
  return {};
}

class Search {
 public:
  Search(const Problem& problem, const KernelSet& set, const Blocking& blocking,
         const Request& request, int workers, std::span<const RowGroup> groups)
      : problem_(problem),
        set_(set),
        rates_(problem, set, request.tuning, blocking),
        workers_(workers),
        chunks_(std::max<Index>(ceil_div(problem.k, chunk_depth), 1)),
        span_(span_depth_of(problem) / chunk_depth),
        ordered_(request.determinism != Determinism::repeatable &&
                 problem.summation != Summation::exact),
        free_(groups.empty() ? free_cuts(problem, blocking) : FreeCuts{}),
        halves_granule_(blocking.vectors == 4 && set.lanes >= panel_width),
        partials_budget_(std::min(12 * request.tuning.caches.l2, 6 * mebibyte)) {
    const Index row_granule =
        blocking.nest == Nest::stream ? set.main_rows : blocking.kernel->height();
    const Index column_granule = std::max(panel_width, blocking.vectors * set.lanes);
    coarsest_ = {.batch = problem.batch,
                 .rows = cut(problem.m, row_granule, blocking.tile_rows),
                 .columns = cut(problem.n, column_granule, blocking.tile_columns)};
    if (!groups.empty()) {
      coarsest_.batch = std::ssize(groups);
      coarsest_.rows = {problem.m, problem.m, 1};
      coarsest_.groups = groups.data();
    }
    best_.cycles = std::numeric_limits<double>::infinity();
  }

  /// Tries the grids that fill a whole number of waves, from the fewest tiles up.
  void whole_tiles() {
    consider_whole(coarsest_);
    if (workers_ == 1) return;
    const Index fewest_waves = ceil_div(coarsest_.count(), workers_);
    const Index most_rows = coarsest_.rows.granules();
    // Finer grids are only for balance, which a job of a few microseconds cannot pay for.
    const Index most_waves = best_.cycles > long_job ? 4 * fewest_waves : fewest_waves;
    for (Index waves = fewest_waves; waves <= most_waves; waves *= 2) {
      const Index per_item = std::max<Index>(waves * workers_ / coarsest_.batch, 1);
      TileGrid grid = coarsest_;
      for (Index& parts = grid.rows.parts; parts <= most_rows;
           parts = next_parts(parts, most_rows)) {
        const Index across = per_item / parts;
        grid.columns.parts = std::clamp(across, coarsest_.columns.parts, grid.columns.granules());
        consider_whole(grid);
        if (across <= coarsest_.columns.parts) break;
      }
      // The steps may have passed over the grid that only cuts the rows finer.
      grid = coarsest_;
      grid.rows.parts = std::clamp(per_item / grid.columns.parts, grid.rows.parts, most_rows);
      consider_whole(grid);
    }
  }

  /// Starts from the coarsest grid whose partial sums fit their budget. `finer` also tries smaller
  /// tiles, which publish less.
  void shared_tiles(Schedule schedule, bool finer) {
    // What a worker may publish in the shortest round, and the totals that it keeps across spans.
    const Index slots = (ordered_ ? std::min(chunks_, span_) : 1) + 4 + (chunks_ > span_ ? 7 : 0);
    TileGrid grid = coarsest_;
    while (slots * slot_bytes(grid) > partials_budget_ && halve(grid)) {
    }
    do {
      // In a fixed order a full wave would only add chunks that have to be published one by one.
      for_each_sharing(
          schedule, unshared(grid), !ordered_,
          [&](Schedule way, const WorkSplit& split) { consider_shared(grid, way, split); });
    } while (finer && grid.count() < workers_ && halve(grid));
  }

  [[nodiscard]] Tiling result() {
    if (workers_ > 1 && best_.split.sharers == 0) {
      if (free_.rows > 0 && best_.grid.columns.parts == 1)
        cut_for_stealing(best_.grid.rows, free_.rows);
      if (free_.columns > 0) cut_for_stealing(best_.grid.columns, free_.columns);
    }
    // A wave of tiles is then about square.
    best_.grid.band = std::min(best_.grid.rows.parts, static_cast<Index>(std::sqrt(workers_)));
    if (best_.split.sharers > 0) fit_rounds(best_.split, partials_budget_ / slot_bytes(best_.grid));
    return best_;
  }

  [[nodiscard]] bool can_share() const { return workers_ > 1 && chunks_ > 1; }

 private:
  static AxisCut cut(Index size, Index granule, Index most) {
    if (size <= most) return {size, granule, 1};
    return {size, granule, ceil_div(ceil_div(size, granule), std::max<Index>(most / granule, 1))};
  }

  /// 1, 2, 3, 4, 6, 8, 12, ... and `most` itself.
  static Index next_parts(Index parts, Index most) {
    const Index next = parts % 3 == 0 ? parts + (parts / 3) : parts + ((parts + 1) / 2);
    return parts < most ? std::min(next, most) : next;
  }

  /// Cuts the longer side of the tiles in two; false if they cannot get smaller.
  static bool halve(TileGrid& grid) {
    const bool rows_can = grid.rows.parts < grid.rows.granules();
    const bool columns_can = grid.columns.parts < grid.columns.granules();
    if (!rows_can && !columns_can) return false;
    const bool by_rows =
        rows_can && (!columns_can || grid.rows.largest() >= grid.columns.largest());
    AxisCut& axis = by_rows ? grid.rows : grid.columns;
    axis.parts = std::min(2 * axis.parts, axis.granules());
    return true;
  }

  /// Small tiles let a faster core take more of them.
  void cut_for_stealing(AxisCut& axis, Index most_parts) {
    const Index each =
        std::min(static_cast<Index>(best_.cycles / briefest_tile), most_stolen_tiles);
    const Index others = best_.grid.count() / axis.parts;
    const Index parts = std::min({each * workers_ / others, most_parts, axis.granules()});
    // Cores of equal speed must still finish together.
    const Index wave = workers_ / std::gcd<Index>(workers_, others);
    axis.parts = std::max(round_down(parts, wave), axis.parts);
    best_.split = unshared(best_.grid);
  }

  static void fit_rounds(WorkSplit& split, Index slots) {
    const Index most_spans = slots * split.sharers / split.shared_tiles();
    for (Index spans = std::max<Index>(most_spans, 1);; spans /= 2) {
      split.round_chunks = std::min(split.chunks, spans * split.span);
      if (spans == 1 || most_partials(split) <= slots) return;
    }
  }

  [[nodiscard]] Index slot_bytes(const TileGrid& grid) const {
    return grid.rows.largest() * sums_stride(set_, grid.columns.largest());
  }

  [[nodiscard]] WorkSplit unshared(const TileGrid& grid) const {
    return data_parallel(grid.count(), chunks_, workers_, span_, ordered_);
  }

  /// The longest that any worker spends on whole tiles.
  [[nodiscard]] double whole_cycles(const TileGrid& grid, Index tiles) const {
    if (tiles == 0) return 0;
    const double tile = rates_.tile(grid.rows.largest(), grid.columns.largest(), problem_.k);
    return tile * (real(ceil_div(tiles, workers_)) + straggler_share);
  }

  void consider_whole(TileGrid grid) {
    keep({grid, unshared(grid), Schedule::data_parallel, whole_cycles(grid, grid.count())});
    if (!halves_granule_ || grid.columns.parts == 1 || grid.count() > workers_) return;
    grid.columns.granule /= 2;
    keep({grid, unshared(grid), Schedule::data_parallel,
          halving_cost * whole_cycles(grid, grid.count())});
  }

  void consider_shared(const TileGrid& grid, Schedule schedule, const WorkSplit& split) {
    double cycles = whole_cycles(grid, split.whole_tiles);
    if (split.sharers > 0) {
      const Index rows = grid.rows.largest();
      const Index columns = grid.columns.largest();
      const Index units = ceil_div(split.shared_tiles() * chunks_, split.sharers);
      const bool aligned = units % span_ == 0 && chunks_ % span_ == 0;
      const Index alone = ordered_ && !aligned ? std::min(units, span_) : 0;
      const Index partials = alone + ceil_div(units - alone, span_);
      const Index folders = std::min<Index>(workers_, split.shared_tiles() * rows);
      const double fold = (real(split.sharers * partials) * rates_.partial(rows, columns)) +
                          (real(split.shared_tiles()) * 2 * rates_.epilogue(rows, columns));
      const Index depth = (units / chunks_ * problem_.k) + (units % chunks_ * chunk_depth);
      cycles += (rates_.sums(rows, columns, depth) * (1 + straggler_share)) +
                (real(partials) * rates_.partial(rows, columns)) + (fold / real(folders)) +
                (real(alone * rows * columns) * rates_.lone_chunk) + phase_cycles(workers_);
    }
    keep({grid, split, schedule, cycles});
  }

  void keep(const Tiling& tiling) {
    if (tiling.cycles < best_.cycles) best_ = tiling;
  }

  const Problem& problem_;
  const KernelSet& set_;
  Rates rates_;
  int workers_;
  Index chunks_;
  Index span_;
  bool ordered_;
  FreeCuts free_;
  /// Whether half of a register tile is whole panels, and nearly as fast.
  bool halves_granule_;
  /// The most memory that one worker's partial sums may take.
  Index partials_budget_;
  TileGrid coarsest_;
  Tiling best_{};
};

}  // namespace

std::optional<Tiling> share_evenly(const Problem& problem, const KernelSet& set,
                                   const Blocking& blocking, const Request& request) {
  // Storing a vector costs about as much as four multiply-adds, and twice that across two lines.
  // A resident kernel hides half of that.
  const Index store =
      (problem.c.row_stride % cache_line == 0 ? 4 : 8) / (blocking.resident.empty() ? 1 : 2);
  double product = real(problem.m * round_up(problem.n, set.lanes) * (problem.k + store)) *
                   multiply_cycles(set, request.tuning);
  if (blocking.a != Supply::in_place || blocking.b != Supply::in_place ||
      blocking.kernel->access == Access::dot)
    product = Rates(problem, set, request.tuning, blocking).tile(problem.m, problem.n, problem.k);
  const double job = product * real(problem.batch);
  // The hardware's prefetches follow each strip on into the next worker's rows.
  const Index strips = problem.batch > 1 ? 1 : blocking.strips(problem.n, set.lanes);
  const int workers = request.workers_for(
      strips > 1 ? (job / 2) - (2 * real(strips) * request.tuning.border_cost) : job);
  const bool by_items =
      workers == 1 || problem.batch % workers == 0 || problem.batch >= 8 * Index{workers};
  const Index least_rows = blocking.b == Supply::staged ? rows_per_staging : set.main_rows;
  if (workers > 1 && (by_items ? job >= long_job && product >= tiny_product
                               : job >= long_job || problem.m < workers * least_rows ||
                                     runs_down_columns(problem.c))) {
    return std::nullopt;
  }
  const TileGrid grid{.batch = problem.batch,
                      .rows = {problem.m, 1, by_items ? 1 : workers},
                      .columns = {problem.n, problem.n, 1}};
  return Tiling{grid, data_parallel(grid.count(), 1, workers, span_chunks, true),
                Schedule::data_parallel, job / workers};
}

Tiling choose_tiling(const Problem& problem, const KernelSet& set, const Blocking& blocking,
                     const Request& request, int workers, std::span<const RowGroup> groups) {
  Search search(problem, set, blocking, request, workers, groups);
  if (request.schedule == Schedule::data_parallel || !search.can_share()) {
    search.whole_tiles();
  } else if (request.schedule == Schedule::automatic) {
    search.whole_tiles();
    search.shared_tiles(Schedule::stream_k, true);
  } else {
    search.shared_tiles(request.schedule, false);
  }
  return search.result();
}

Index sums_stride(const KernelSet& set, Index columns) {
  return padded_stride(columns * set.element());
}

}  // namespace tilemul::cpu
