// The planner: orientation, blocking, workers and tiling, by arithmetic on shapes and cache sizes.
#include "cpu/plan/plan.hpp"

#include <cmath>

#include "base/text.hpp"
#include "cpu/finish/in_kernel.hpp"
#include "cpu/plan/choice.hpp"
#include "cpu/plan/quads.hpp"
#include "cpu/plan/slabs.hpp"
#include "cpu/plan/streams.hpp"
#include "cpu/runtime/hand_over.hpp"
#include "cpu/stage/dequantize.hpp"

namespace tilemul::cpu {
namespace {

/// With more partial sums than this per tile, one worker would fold while the others wait.
constexpr Index few_partials = 8;
/// The model is too rough to exchange the operands for less than this.
constexpr double least_gain = 1.03;
/// How much more it costs to start workers whose partial sums then cross between cores.
constexpr double sharing_cost = 1.6;
/// Beside so many cycles, starting the workers does not count.
constexpr double long_tile = 1e5;
/// The cycles that turning a sum in registers and storing it take.
constexpr double interleaving_cost = 0.35;

bool has_few_partials(const WorkSplit& split) {
  Index partials = 0;
  for (int worker = 0; worker < split.sharers; ++worker) partials += partials_of(split, worker, 0);
  return partials <= few_partials * split.shared_tiles();
}

/// Whether an A that could be staged once for all still is, with these tiles.
bool shares_a(const Problem& problem, const KernelSet& set, const Tuning& tuning,
              const Blocking& blocking, const Tiling& tiling) {
  const WorkSplit& split = tiling.split;
  if (blocking.kernel->a == AFormat::floats) {
    // For one wide tile, a worker stages a small A sooner than it gets it from the other cores.
    return split.workers == 1 || tiling.grid.columns.parts > split.workers ||
           tiling.grid.columns.largest() < 128 ||
           problem.m * problem.k * set.element() > tuning.caches.l2 / 2;
  }
  // So it does with a few short rows of codes.
  if (split.workers > 1 && tiling.grid.columns.parts <= split.workers && problem.k <= chunk_depth &&
      problem.m * problem.k <= tuning.caches.l1 / 2)
    return false;
  // A block's segments and terms are made for all of its depth, so a worker that takes only a part
  // of a block cannot use those of a shared A.
  return blocking.depth <= chunk_depth ||
         (split.sharers == 0 && problem.k <= span_depth_of(problem));
}

double serial_cycles(const Problem& problem, const KernelSet& set, const Request& request,
                     const Blocking& blocking) {
  const Rates rates(problem, set, request.tuning, blocking);
  return rates.once +
         (real(problem.batch) * (rates.passes + rates.tile(problem.m, problem.n, problem.k)));
}

/// The cycles of a job that would gain as much from two workers if they shared it perfectly. Each
/// of these may instead stage the same operand, or have a larger part.
double shared_cycles(const Problem& problem, const KernelSet& set, const Request& request,
                     const Blocking& blocking, const Tiling& tiling, double serial) {
  if (tiling.split.sharers > 0) return serial / sharing_cost;
  const Rates rates(problem, set, request.tuning, blocking);
  const double alone = real(problem.batch) * rates.tile(problem.m, problem.n, problem.k);
  return tiling.cycles > long_tile ? alone : 2 * (alone - tiling.cycles);
}

/// The model reads the operands from further away, but small ones are likely to be in L2.
double cycles_saved_in_l2(const Problem& problem, const Tuning& tuning) {
  const double bits = (real(problem.m) * real(traits(problem.a.type).bits)) +
                      (real(problem.n) * real(traits(problem.b.type).bits));
  const double bytes = real(problem.batch) * real(problem.k) * bits / 8;
  return bytes > real(tuning.caches.l2) ? 0 : 0.4 * bytes / tuning.far_bandwidth;
}

/// Stores gain less from distant cores, whose prefetches run on into each other's lines of C.
double gaining_share(const Problem& problem) {
  const double bits = real(problem.k) * real(traits(problem.b.type).bits);
  return std::max(bits / (bits + 256), 1.0 / 3);
}

/// Leaves the problem the way round that is faster for one worker.
Blocking blocking_either_way(Problem& problem, const KernelSet& set, const Request& request) {
  const Blocking given = choose_blocking(problem, set, request);
  const double cycles = serial_cycles(problem, set, request, given);
  problem.transpose();
  const Blocking other = choose_blocking(problem, set, request);
  if (least_gain * serial_cycles(problem, set, request, other) < cycles) return other;
  problem.transpose();
  return given;
}

struct Sharing {
  double serial_cycles;
  int workers;
  Tiling tiling;
  double spared_cycles = 0;
  /// Whether the job is long enough for more workers, but its tiles do not gain from them.
  bool is_given_up = false;
};

Sharing sharing_for(const Problem& problem, const KernelSet& set, const Request& request,
                    const Blocking& blocking) {
  const double cycles = serial_cycles(problem, set, request, blocking);
  const int workers = request.workers_for(cycles);
  Sharing made{cycles, workers, choose_tiling(problem, set, blocking, request, workers)};
  if (workers == 1) return made;
  const double shared = shared_cycles(problem, set, request, blocking, made.tiling, cycles);
  made.spared_cycles = shared / 2 * gaining_share(problem) *
                       (1 - (cycles_saved_in_l2(problem, request.tuning) / cycles));
  // The hardware's prefetches follow each resident strip on into the next worker's rows.
  if (made.tiling.grid.rows.parts > 1)
    made.spared_cycles *= HandOver::share_beside(blocking.strips(problem.n, set.lanes) - 1);
  if (request.workers_for(made.tiling.split.sharers > 0 ? 2 * made.spared_cycles : shared) > 1)
    return made;
  return {cycles, 1, choose_tiling(problem, set, blocking, request, 1), made.spared_cycles, true};
}

/// The other way round, the workers' tiles may not meet in every line of C.
void exchange_for_sharing(Problem& problem, const KernelSet& set, const Request& request,
                          Blocking& blocking, Sharing& sharing) {
  if (!sharing.is_given_up) return;
  problem.transpose();
  const Blocking other = choose_blocking(problem, set, request);
  Sharing theirs = sharing_for(problem, set, request, other);
  theirs.spared_cycles -= std::max(theirs.serial_cycles - sharing.serial_cycles, 0.0);
  if (theirs.workers > 1 && theirs.spared_cycles > 2 * phase_cycles(theirs.workers)) {
    blocking = other;
    sharing = theirs;
  } else {
    problem.transpose();
  }
}

/// Has the kernel fetch a B that it reads in place into L1, where that pays.
void aim_near_fetches(Walk& walk, const Problem& problem, const KernelSet& set,
                      const Tuning& tuning, const Blocking& blocking) {
  if (blocking.first_pass_lead != 0) {
    walk.b_near_ahead = blocking.first_pass_lead;
    walk.b_misalignment = walk.near_fetching_rows = 1;
    return;
  }
  const Tensor& b = problem.b;
  const Index element = size_of(b.type);
  const double bytes = real(problem.k) * real(problem.n * element);
  if (!tuning.fetches_b_into_l1 || blocking.b != Supply::in_place || b.layout != Layout::strided ||
      bytes <= real(tuning.caches.l1) ||
      (blocking.prefetch_b && is_swept_behind_prefetcher(problem, set, tuning)))
    return;
  // A short walk along K ends before its fetches would pay, so it fetches for the next one.
  const Index depth = std::min(problem.k, blocking.depth);
  const Access access = blocking.kernel->access;
  if (access == Access::dot && tuning.fetches_dots_into_l1) {
    walk.b_near_ahead = depth * element >= kibibyte ? 4 * cache_line : 8 * b.column_stride;
    walk.b_misalignment = b.column_stride;
  } else if (access == Access::dot && problem.m > 2 && element >= word_bytes &&
             b_is_far(problem, tuning)) {
    // So many FMAs leave too few loads on their way.
    walk.b_near_ahead = 8 * cache_line;
    walk.b_misalignment = 1;
  } else if (access == Access::rows && !set.has_512_bits()) {
    if (is_swept_unaided(problem, set, tuning) && !fits_two_caches(problem, set, tuning))
      walk.b_near_ahead = 2 * cache_line;
    walk.b_misalignment = 1;
  } else if (access == Access::rows && std::abs(b.row_stride) > 4 * cache_line) {
    walk.b_near_ahead = depth <= (b_is_far(problem, tuning) ? tuning.short_far_walk : 16)
                            ? blocking.vectors * set.lanes * element
                            : 4 * b.row_stride;
    // From beyond L2, aligned rows gain too.
    walk.b_misalignment = bytes > real(tuning.caches.l2) ? 1 : b.row_stride;
  }
}

/// For the kernels that take a run along K for each lane, of the operand that streams.
void pace_runs(Walk& walk, const Problem& problem, const KernelSet& set, const Tuning& tuning,
               const Kernel& kernel) {
  const bool of_a = traits_of(kernel.access).streams_a;
  const double run = real(problem.k) * real(size_of(problem.b.type));
  const Index runs = of_a ? problem.m : problem.n;
  const double stride = real(of_a ? problem.a.row_stride : problem.b.column_stride);
  walk.overlaps_runs =
      runs <= max_tile_rows || real(problem.batch) * real(runs) * run <= real(2 * tuning.caches.l2);
  // They must spread over the sets of L1. A few short strips overlap their chunks instead.
  walk.takes_tall_quads = walk.overlaps_runs && !aliases(2 * problem.a.row_stride) &&
                          (problem.k <= chunk_depth || runs > 40);
  // Transposing in 512 bits leaves no room for the fetches that long runs hardly need.
  walk.fetches_next_runs = tuning.fetches_next_runs && !walk.overlaps_runs && stride >= run &&
                           stride <= 1.125 * run &&
                           (of_a || !set.has_512_bits() || run <= real(8 * kibibyte));
}

/// How far ahead the output is fetched, where so few FMAs do not hide the wait for its lines.
Index output_lead(const Problem& problem, const KernelSet& set, const Tuning& tuning,
                  const Blocking& blocking) {
  const double bytes = output_bytes(problem);
  if (!blocking.resident.empty()) {
    // One strip over rows that lie along K has a faster loop, which fetches nothing.
    const bool is_dense = problem.n <= set.lanes && problem.k > 2 && problem.a.rows_contiguous();
    return bytes > real(is_dense ? tuning.far_bytes() : tuning.caches.l2) ? kibibyte : 0;
  }
  if (problem.n < 4 * set.main_columns() || bytes <= real(tuning.caches.l1)) return 0;
  if (problem.k < 16) return 4 * cache_line;
  return problem.k <= 48 && c_is_far(problem, tuning) ? 6 * cache_line : 0;
}

/// Whether a tile lasts long enough for its rows of sums to arrive, or they have far to come.
bool gains_from_fetching_sums(const Problem& problem, const Tuning& tuning,
                              const Blocking& blocking) {
  const Index depth = std::min(problem.k, blocking.depth);
  if (3 * output_bytes(problem) > 2 * real(tuning.far_bytes())) return depth >= chunk_depth / 8;
  return (blocking.prefetch_a || blocking.prefetch_b || blocking.fetches_later_rows) &&
         depth >= chunk_depth / 2;
}

/// Whether workers meet in the rows of a C that their caches hold, with enough k to hide the wait
/// for each other's lines, and so few that it counts.
bool has_contested_borders(const Problem& problem, const Tuning& tuning, const Blocking& blocking,
                           const Tiling& tiling) {
  const Index across = tiling.grid.columns.parts;
  return across > 1 && across <= tiling.split.workers && problem.batch == 1 &&
         problem.k >= chunk_depth / 8 && problem.k <= chunk_depth &&
         stores_directly(problem, *blocking.kernel) && !c_is_far(problem, tuning);
}

/// Whether it is one product of strided floats, whose sums are C's elements.
bool is_plain(const Problem& problem) {
  const auto is_strided = [](const Tensor& tensor) {
    return is_wide_float(tensor.type) && tensor.layout == Layout::strided;
  };
  return problem.batch == 1 && !needs_dequantizing(problem.a_scaling()) &&
         !needs_dequantizing(problem.b_scaling()) && is_strided(problem.a) &&
         is_strided(problem.b) && is_strided(problem.c) && sums_are_final(problem);
}

bool gains_from_interleaving(const Problem& problem, const KernelSet& set) {
  const auto [m, n, k] = std::array{problem.m, problem.n, problem.k};
  // Those kernels are one vector wide, and their chains overlap only if they are short.
  if (m < max_tile_rows)
    return problem.c.column_stride == m * set.element() && n <= (k <= 2 * m ? 3 : 1) * set.lanes;
  // A pass stores whole lines where strips store halves, so a larger C needs FMAs to hide those.
  const bool hides_stores =
      m == max_tile_rows || m * round_up(n, set.lanes) <= 768 || (k >= 16 && n > set.lanes);
  const Index repeated_rows = round_up(m, max_tile_rows) - m;
  return hides_stores && repeated_rows * k <= 8 * (m + 6);
}

/// The kernel that spares a plain product of one block its pass to C; or null.
MicroKernel interleaving_kernel(const Problem& problem, const KernelSet& set,
                                const Blocking& blocking) {
  const std::span kernels = set.main().interleaving;
  if (problem.m < 2 || kernels.empty() || problem.k == 0 || blocking.kernel != set.main().plain ||
      blocking.a != Supply::in_place || blocking.b != Supply::in_place ||
      blocking.rows < problem.m || problem.c.type != problem.accumulator ||
      !problem.c.columns_contiguous() || !is_plain(problem) ||
      !gains_from_interleaving(problem, set))
    return nullptr;
  return kernels[static_cast<std::size_t>(std::min<Index>(problem.m, max_tile_rows) - 2)];
}

double one_block_cycles(const Problem& problem, const KernelSet& set, const Request& request,
                        const Blocking& blocking) {
  if (interleaving_kernel(problem, set, blocking) == nullptr)
    return serial_cycles(problem, set, request, blocking);
  const Index strip = std::min<Index>(problem.m, max_tile_rows);
  const Index rows = round_up(problem.m, strip);
  // The cost of a tile covers turning its first strip.
  return Rates(problem, set, request.tuning, blocking).sums(rows, problem.n, problem.k) +
         (interleaving_cost * real((rows - strip) * round_up(problem.n, set.lanes)));
}

/// Whether an A that lies along M would be read across its rows from beyond L1, for tiles that
/// leave a quarter of their lanes idle.
bool is_better_read_as_b(const Problem& problem, const KernelSet& set, const Tuning& tuning) {
  return problem.a.columns_contiguous() && problem.k >= 48 && problem.n < 3 * set.lanes &&
         4 * problem.n <= 3 * round_up(problem.n, set.lanes) &&
         real(problem.m) * real(problem.k) * real(set.element()) > real(2 * tuning.caches.l1);
}

/// May transpose `problem`, whose C is contiguous along N if it is at all.
std::optional<Blocking> one_block_either_way(Problem& problem, const KernelSet& set,
                                             const Request& request) {
  if (is_better_read_as_b(problem, set, request.tuning)) return std::nullopt;
  const std::optional<Blocking> given = choose_one_block(problem, set, request);
  const bool is_narrow = problem.n < set.lanes && problem.m > problem.n;
  const bool moves_an_operand =
      given && (given->a != Supply::in_place || given->b != Supply::in_place ||
                (given->kernel->access == Access::columns && problem.a.columns_contiguous()));
  // A row of so few k takes only its store, which is less than transposing it would.
  if (given && !given->resident.empty() && !moves_an_operand && problem.k >= 2 && problem.k <= 4 &&
      problem.n > 2 && problem.m > 4 * set.lanes && problem.a.rows_contiguous() &&
      problem.c.rows_contiguous())
    return given;
  // Integers that are better packed this way round are so the other way too.
  if ((!is_narrow && !moves_an_operand) || (!given && problem.summation != Summation::floats))
    return given;
  const double cycles = given ? one_block_cycles(problem, set, request, *given) : HUGE_VAL;
  problem.transpose();
  const std::optional<Blocking> other = choose_one_block(problem, set, request);
  if (other && least_gain * one_block_cycles(problem, set, request, *other) < cycles) return other;
  problem.transpose();
  // The other way round may still be faster in several blocks.
  return !other && is_narrow && cycles > real(planning_cycles) ? std::nullopt : given;
}

}  // namespace

Plan::Plan(Problem& problem, const Request& request) : set(&set_for(problem, request)) {
  if (problem.empty()) return;
  const bool was_transposed = problem.transposed;
  const Index products = request.forced ? 0 : products_per_slab(problem, request);
  if (products == 0 || !take_slabs(problem, request, products)) {
    choose(problem, request);
    most_rows = tiling.grid.rows.largest();
    complete(problem, request.tuning);
  }
  exchanged = problem.transposed != was_transposed;
  if (request.exact_workers) spared_cycles = HUGE_VAL;
}

[[gnu::noinline]] bool Plan::take_slabs(Problem& problem, const Request& request, Index products) {
  if (is_best_exchanged(problem)) problem.transpose();
  Problem floats = decoded_batch(problem, request);
  const Plan bare(floats, request);
  if (!bare.is_bare || bare.exchanged) return false;
  *this = bare;
  is_bare = false;
  slab_products = products;
  workspace.place_workers(workers(), slab_buffers * slab_bytes);
  return true;
}

Plan::Plan(const Problem& problem, const KernelSet& kernels, const Tuning& tuning,
           const Blocking& blocks, const Tiling& tiles, Index rows)
    : set(&kernels), blocking(blocks), tiling(tiles), most_rows(rows) {
  complete(problem, tuning);
}

void Plan::choose(Problem& problem, const Request& request) {
  std::optional<Blocking> small;
  const std::optional<Choice> settled =
      request.forced ? request.forced : choice_of_quads(problem, request);
  if (settled) {
    if (!request.forced) set = &request.isa->kernels(problem.accumulator);
    if (settled->exchanged) problem.transpose();
    const auto made = blocking_for(problem, *set, request.tuning, *settled->kernel, settled->nest);
    if (!made) fail("that kernel and loop nest cannot run this product; force one of choices_for");
    blocking = *made;
    if (blocking.nest == Nest::one_block) small = made;
  } else {
    if (is_best_exchanged(problem)) problem.transpose();
    small = one_block_either_way(problem, *set, request);
  }
  if (const auto even = small ? share_evenly(problem, *set, *small, request) : std::nullopt) {
    blocking = *small;
    tiling = *even;
    spared_cycles = tiling.cycles * (workers() - 1) * gaining_share(problem);
    return;
  }
  if (!settled) blocking = blocking_either_way(problem, *set, request);
  Sharing sharing = sharing_for(problem, *set, request, blocking);
  if (!settled) exchange_for_sharing(problem, *set, request, blocking, sharing);
  tiling = sharing.tiling;
  spared_cycles = sharing.spared_cycles;
  if (blocking.a != Supply::shared || shares_a(problem, *set, request.tuning, blocking, tiling))
    return;
  leave_a_to_workers(blocking, problem, *set);
  blocking.tile_columns = std::max(blocking.tile_columns, wide_tile_bytes / set->element());
  tiling = choose_tiling(problem, *set, blocking, request, sharing.workers);
}

void Plan::complete(const Problem& problem, const Tuning& tuning) {
  reclaims_borders = has_contested_borders(problem, tuning, blocking, tiling);
  // Two workers write each line that a border cuts, and a plain kernel would wait for it.
  if (reclaims_borders && blocking.kernel == set->main().plain &&
      problem.c.row_stride % cache_line != 0 && set->main().height(blocking.vectors) > 0)
    blocking.kernel = &set->main();
  const Kernel& kernel = *blocking.kernel;
  workspace = lay_out_workspace(problem, *set, blocking, tiling, most_rows);
  fold_at_once = has_few_partials(tiling.split);
  is_direct = stores_directly(problem, kernel);
  sums = kernel.a == AFormat::floats && problem.k > 0 ? problem.accumulator : type_of_sums(problem);

  aim_walk_at_operands(problem);
  const Index rows = std::min(blocking.rows, most_rows);
  shares_fetching = kernel.shares_fetching && blocking.nest == Nest::stream &&
                    blocking.prefetch_b && problem.b.layout == Layout::column_panels &&
                    rows > kernel.height();
  // A tile can fetch for itself if A lies along K and its vectors are whole cache lines.
  if (blocking.nest == Nest::deep_blocks && &kernel == &set->main() && blocking.prefetch_a &&
      blocking.a != Supply::staged && blocking.b == Supply::staged &&
      walk.a_depth_stride * set->lanes == cache_line)
    walk.a_ahead = rows * walk.a_row_stride;
  walk.shuffles_a = tuning.broadcasts < 2 && walk.a_depth_stride == set->element();
  pace_runs(walk, problem, *set, tuning, kernel);
  aim_near_fetches(walk, problem, *set, tuning, blocking);
  walk.out_ahead = output_lead(problem, *set, tuning, blocking);
  walk.streams_out = blocking.streams_out;
  walk.sweeps_memory = b_is_far(problem, tuning);
  walk.is_prefetched = blocking.prefetch_a || blocking.prefetch_b;
  fetches_side_by_side = tuning.fetches_side_by_side;
  walk.fetches_words = kernel.decodes() || kernel.b_bits() <= tuning.fetched_bits;
  walk.fetches_sums = walk.a_ahead == 0 &&
                      (reclaims_borders || gains_from_fetching_sums(problem, tuning, blocking));
  const Index columns = std::min(blocking.columns, tiling.grid.columns.largest());
  blocking.cover(cover, set->lanes, rows, columns, b_columns);
  is_one_block = problem.k <= blocking.depth && problem.k <= span_depth_of(problem) &&
                 columns == tiling.grid.columns.largest() && !walk.is_prefetched &&
                 blocking.a != Supply::shared;
  const bool is_all = is_one_block && tiling.grid.count() == problem.batch &&
                      tiling.grid.groups == nullptr && tiling.split.sharers == 0;
  is_bare = is_all && is_direct && sums_are_final(problem) && !kernel.takes_words() &&
            blocking.a == Supply::in_place && blocking.b == Supply::in_place && rows == problem.m;
  runs_alone = is_all && !is_bare && workers() == 1 && kernel.unit == nullptr;
  only_moves = runs_alone && rows == problem.m && kernel.a == AFormat::floats && is_plain(problem);
  if (only_moves && !is_direct) aim_sums_at_c(problem);
}

void Plan::aim_walk_at_operands(const Problem& problem) {
  const Kernel& kernel = *blocking.kernel;
  walk = walk_in_place(problem);
  b_columns = columns_in_place(problem.b);
  if (blocking.a != Supply::in_place) {
    walk.a_row_stride = workspace.a.stride;
    walk.a_depth_stride = set->a_bytes(kernel);
    walk.a_padded = true;
  }
  if (blocking.b == Supply::staged) {
    const Index panel_stride = workspace.staging.b.stride;
    const Index element = set->element();
    const Index panel_columns = kernel.takes_words() ? panel_width : set->main_columns();
    b_columns = {element, panel_stride == 0 ? 0 : panel_columns, panel_stride};
    walk.b_depth_stride = workspace.staging.b_row_stride;
    walk.b_column_stride = element;
    walk.b_panel_stride = kernel.takes_words() ? panel_stride : panel_width * element;
    walk.b_padded = true;
  }
}

void Plan::aim_sums_at_c(const Problem& problem) {
  const MicroKernel interleaving = interleaving_kernel(problem, *set, blocking);
  if (interleaving == nullptr) {
    walk.out_padded = true;
    walk.out_stride = workspace.block_sums_stride;
    return;
  }
  walk.out_stride = problem.c.column_stride;
  blocking.whole = interleaving;
  blocking.resident = {};
  cover.plan(interleaving, problem.m, problem.n);
  workspace = {};
  is_bare = true;
  runs_alone = only_moves = false;
}

}  // namespace tilemul::cpu
