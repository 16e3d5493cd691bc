// Listing the choices, and finding the one that the cost model likes best.
#include "cuda/ranking.hpp"

#include <algorithm>
#include <deque>
#include <limits>
#include <mutex>

#include "format/summation.hpp"
#include "schedule/last_wave.hpp"

namespace tilemul::cuda {
namespace {

/// A schedule that would need more for its partial sums shares nothing instead.
constexpr Index partials_budget = 256 * mebibyte;
/// Beyond these, a persistent kernel has long made up for its slower start.
constexpr Index most_light_waves = 16;
/// A transformer has a dozen shapes or so, for its prompts and again for its tokens.
constexpr std::size_t most_remembered = 64;

/// One block less on each multiprocessor, and from one on each, half as many.
int fewer_than(int sharers, const Gpu& gpu) {
  return sharers > gpu.multiprocessors
             ? static_cast<int>(round_down(sharers - 1, gpu.multiprocessors))
             : sharers / 2;
}

/// Its own schedule is data-parallel or, in a deep cluster, split-K.
bool suits_light(const Contest& contest, const Kernel& kernel, const Load& load) {
  const int slices = kernel.cluster.deep;
  const Schedule own = slices == 1 ? Schedule::data_parallel : Schedule::split_k;
  return (contest.schedule == Schedule::automatic || contest.schedule == own) &&
         (slices == 1 || load.depth >= Index{2} * slices * kernel.depth);
}

/// Whether the product allows its width, and no narrower block gives as few tiles.
bool has_useful_width(const Family& family, const Kernel& kernel) {
  const Load& load = family.load;
  const int columns = kernel.block_columns();
  // A strip along C's rows would spill into the next block, if there is one.
  const auto is_allowed = [&](int width) {
    const auto whole = static_cast<int>(round_up(width, box_lines));
    return width == whole ||
           (family.allows_any_width && width >= narrowest_for(whole, kernel.math == Math::float8) &&
            (load.outlet != Outlet::registers || width >= load.columns));
  };
  if (columns > family.widest || !is_allowed(columns)) return false;
  int narrower = columns - column_step;
  while (!is_allowed(narrower)) narrower -= column_step;
  return narrower == 0 || ceil_div(load.columns, Index{narrower} * kernel.cluster.across) >
                              ceil_div(load.columns, kernel.columns);
}

bool suits(const Contest& contest, const Family& family, const Kernel& kernel) {
  const Cluster& cluster = kernel.cluster;
  // Half of a cluster would have nothing to do.
  if (contest.blocks % cluster.size() != 0 ||
      (cluster.down > 1 && 2 * family.load.rows <= kernel.rows) ||
      (cluster.across > 1 && 2 * family.load.columns <= kernel.columns))
    return false;
  return (kernel.reader != Reader::light || suits_light(contest, kernel, family.load)) &&
         (!uses_tma(kernel.reader) || has_useful_width(family, kernel));
}

template <class Use>
void for_each_split(const Contest& contest, const Gpu& gpu, const LoadedKernel& kernel,
                    const Load& load, const Use& visit) {
  const Index tiles =
      load.batch * ceil_div(load.rows, kernel.rows) * ceil_div(load.columns, kernel.columns);
  if (kernel.reader == Reader::light) {
    if (tiles <= most_light_waves * kernel.workers)
      visit(data_parallel(tiles, 1, static_cast<int>(tiles), 1, false));
    return;
  }
  const int workers = contest.blocks != 0 ? contest.blocks / kernel.cluster.size()
                                          : std::min(kernel.workers, max_threads);
  const WorkSplit whole =
      data_parallel(tiles, std::max<Index>(ceil_div(load.depth, contest.chunk_depth), 1), workers,
                    span_depth / contest.chunk_depth, false);
  const Schedule schedule = contest.schedule;
  bool has_shared = false;
  const auto try_sharing = [&](WorkSplit split) {
    if (split.sharers == 0) return;
    // A range that is no deeper than a span need not be cut where one ends.
    if (ceil_div(split.shared_tiles() * split.chunks, split.sharers) <= split.span)
      split.span = split.chunks;
    if (slots_for(split) > partials_budget / slot_bytes(kernel) / split.sharers) return;
    has_shared = true;
    visit(split);
  };
  for_each_sharing(schedule, whole, false, [&](Schedule way, WorkSplit split) {
    // Stream-K with fewer sharers has more to multiply, but less to fold.
    for (; split.sharers > split.shared_tiles(); split.sharers = fewer_than(split.sharers, gpu)) {
      try_sharing(split);
      if (way == Schedule::split_k || contest.blocks != 0) break;
    }
  });
  if (schedule == Schedule::automatic || !has_shared) visit(whole);
}

Choice rank(const Contest& contest, const Gpu& gpu) {
  std::pair least(true, std::numeric_limits<double>::infinity());
  Choice best{};
  for (const Choice& choice : all_choices(contest, gpu)) {
    const Kernel& kernel = *choice.kernel;
    const double time =
        nanoseconds_of(rates_for(kernel.reader), gpu, kernel, contest.families[choice.family].load,
                       choice.split, contest.chunk_depth);
    const std::pair standing(gpu.prefers_tma && !uses_tma(kernel.reader), time);
    if (standing >= least) continue;
    least = standing;
    best = choice;
  }
  return best;
}

}  // namespace

std::vector<Choice> all_choices(const Contest& contest, const Gpu& gpu) {
  std::vector<Choice> all;
  for (std::size_t index = 0; index < contest.families.size(); ++index) {
    const Family& family = contest.families[index];
    for (const LazyKernel& listed : gpu.kernels.at(family.kind)) {
      if (!suits(contest, family, listed)) continue;
      const LoadedKernel* const kernel = &listed.loaded_on(gpu);
      for_each_split(contest, gpu, *kernel, family.load, [&](const WorkSplit& split) {
        all.push_back({index, kernel, contest.blocks == 0 ? without_idle_workers(split) : split});
      });
    }
  }
  return all;
}

Choice best_choice(const Contest& contest, const Gpu& gpu) {
  using Result = std::pair<Contest, Choice>;
  // Never destroyed, since other threads may still multiply while the process ends.
  static auto& known = *new std::pair<std::mutex, std::deque<Result>>();
  auto& [mutex, results] = known;
  const std::scoped_lock lock(mutex);
  if (const auto found = std::ranges::find(results, contest, &Result::first);
      found != results.end())
    return found->second;
  if (results.size() == most_remembered) results.pop_back();
  return results.emplace_front(contest, rank(contest, gpu)).second;
}

Index slot_bytes(const Kernel& kernel) {
  return Index{kernel.rows} * kernel.columns * (kernel.math == Math::f64 ? 8 : 4);
}

Index slots_for(const WorkSplit& split) {
  if (split.sharers == 0) return 0;
  const Index units = ceil_div(split.shared_tiles() * split.chunks, split.sharers);
  // Its range touches at most two tiles.
  const Index tiles = split.sharers % split.shared_tiles() == 0 ? 1 : 2;
  return std::min(units, tiles + (split.chunks > split.span ? ceil_div(units, split.span) : 0));
}

}  // namespace tilemul::cuda
