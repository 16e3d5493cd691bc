// The cost model. Its own constants count instructions, and the machine's are the tuning's.
#include "cpu/plan/cost.hpp"

#include <algorithm>
#include <utility>

#include "cpu/finish/epilogue.hpp"
#include "cpu/finish/in_kernel.hpp"

namespace tilemul::cpu {
namespace {

/// Independent sums that keep the FMA pipes full: four cycles of latency on two pipes.
constexpr Index sums_in_flight = 8;
/// How much slower a tile of one masked vector is than its FMAs alone.
constexpr double masking_cost = 1.3;
/// The same for one of up to 256 bits that transposes B, with a broadcast for every FMA.
constexpr double transposing_cost = 1.4;
/// So few rows or columns take less time over a block than fetching the next one does.
constexpr Index few_users = 48;
/// Starting the passes of one block.
constexpr double staging_overhead = 160;
constexpr double finishing_overhead = 100;
/// Storing a row of sums, however short.
constexpr double least_row_cost = 4;
/// Adding up the lanes of one dot product.
constexpr double dot_cost = 2;
/// Finding a tile and setting up its blocks.
constexpr double tile_overhead = 200;
/// Starting on a row of A; and that with adding up its terms.
constexpr double copy_overhead = 3;
constexpr double packing_overhead = 50;

/// Reading a row of B that is shorter than a panel.
constexpr double ragged_row_cost = 6;
/// Transposing one k of fewer columns than a vector has lanes.
constexpr double ragged_transpose_cost = 3;
/// A column of a square of four by four.
constexpr double square_column_cost = 2.5;
/// Starting on a column, however short.
constexpr double short_column_cost = 2;
/// Per byte.
constexpr double code_transpose_cost = 0.35;
/// What is left of that in 512 bits, for the short rows of a shallow kernel.
constexpr double short_rows_share = 0.45;

// Cycles per vector.
constexpr double copy_cost = 2;
constexpr double transpose_cost = 4;
constexpr double near_transpose_cost = 5.5;
constexpr double gather_cost = 20;
constexpr double narrow_decode_cost = 1;
constexpr double word_packing_cost = 1;

double per_element(double per_vector, const KernelSet& set) { return per_vector / real(set.lanes); }

/// Decoding one element of this operand into floats.
double staging_cycles(const MatrixLayout& operand, const KernelSet& set) {
  const MatrixLayout within = operand.within_block();
  const bool scattered =
      within.layout == Layout::strided && !within.rows_contiguous() && !within.columns_contiguous();
  double cost = runs_down_columns(within) ? transpose_cost : copy_cost;
  if (operand.layout == Layout::row_panels) cost += copy_cost;
  if (is_narrow(operand.type)) {
    if (!is_packed(operand.layout)) cost = copy_cost + word_packing_cost;
    cost += narrow_decode_cost;
  }
  return per_element(scattered ? gather_cost : cost, set);
}

/// Nothing is multiplied while staging waits for the lines of an operand of this many bytes. Few
/// `users` of each element leave too little work to hide its prefetch behind.
double waiting_factor(double bytes, Index users, const Tuning& tuning) {
  if (bytes <= real(tuning.caches.l2)) return 1;
  return bytes > real(2 * tuning.caches.l2) && users < few_users ? 3 : 2;
}

double output_cycles(const Problem& problem, const KernelSet& set) {
  if (finishes_in_kernel(problem)) return per_element(copy_cost, set);
  // Across its rows, C is written in short runs that seldom fill their cache lines.
  const double passes = runs_down_columns(problem.c) ? 2 : 1;
  if (runs_down_columns(problem.c) && problem.m < set.lanes) {
    const bool is_dense = problem.c.column_stride == problem.m * size_of(problem.c.type);
    if (is_dense && sums_are_final(problem) && set.passes->interleaver(problem.m) != nullptr)
      return per_element((2 * copy_cost) + (real(problem.m) / 2), set);
    if (is_dense && sums_are_final(problem) && 2 * problem.m > set.lanes)
      return (copy_cost + transpose_cost) / real(problem.m);
    // Otherwise a few rows are turned in small squares.
    return (1 + real(ceil_div(problem.m, 4))) * square_column_cost / real(problem.m);
  }
  // Within L1 the sums only have to be turned. With fewer k, resident kernels beat that anyway.
  if (runs_down_columns(problem.c) && set.has_512_bits() && is_readable(problem, Role::b) &&
      problem.k > 16 && sums_are_final(problem) && is_moved_at_once(problem.m, problem.n)) {
    return per_element(near_transpose_cost, set) +
           (finishing_overhead / real(problem.m * problem.n));
  }
  return per_element(2 * copy_cost, set) + (passes * staging_cycles(problem.c, set));
}

void add_costs_of_words(Rates& rates, const Problem& problem, const KernelSet& set) {
  if (problem.b.layout == Layout::column_panels) return;
  rates.b += staging_cycles(problem.b, set) + (short_column_cost / real(problem.k));
  if (is_narrow(problem.b.type)) rates.b -= per_element(copy_cost + narrow_decode_cost, set);
  if (problem.n < panel_width) {
    rates.b *= real(panel_width) / real(problem.n);
    if (!runs_down_columns(problem.b)) rates.b_run = ragged_row_cost;
  }
  // Packed the other way, its elements are moved one by one.
  if (problem.b.layout == Layout::row_panels) rates.b += gather_cost / 4;
}

void add_costs_of_staging_a(Rates& rates, const Problem& problem, const KernelSet& set,
                            const Blocking& blocking) {
  const Kernel& kernel = *blocking.kernel;
  if (kernel.a == AFormat::floats && problem.n < few_users) {
    const double bytes = real(problem.k) * real(problem.m * set.element());
    rates.a *= waiting_factor(bytes, problem.n, rates.tuning);
  }
  const bool turns_short_rows = blocking.whole != nullptr && kernel.takes_words() &&
                                set.has_512_bits() && !problem.a.rows_contiguous();
  rates.a += a_staging_cycles(problem.a, set, kernel) * (turns_short_rows ? short_rows_share : 1);
  // Codes are transposed a panel at a time, however few the rows.
  if (kernel.a != AFormat::floats && !problem.a.rows_contiguous())
    rates.a *= std::max(1.0, 16 / real(problem.m * size_of(problem.a.type)));
  rates.a_run = has_row_terms(problem, kernel) ? packing_overhead : copy_overhead;
}

void add_costs_of_staging_b(Rates& rates, const Problem& problem, const KernelSet& set) {
  if (runs_down_columns(problem.b)) {
    const double bytes = real(problem.k) * real(problem.n * set.element());
    rates.b *= waiting_factor(bytes, problem.m, rates.tuning);
    rates.b += short_column_cost / real(std::max<Index>(problem.k, 1));
  }
  rates.b += staging_cycles(problem.b, set);
}

Index overlapped_chains(const Kernel& kernel, Index sums, Index depth) {
  const Index most =
      kernel.chains[static_cast<std::size_t>(std::min<Index>(sums, max_tile_rows) - 1)];
  return std::max<Index>(std::min(most, depth / chunk_depth), 1);
}

/// A multiply-add in quads, whose shuffles take about as long as their FMAs.
double multiply_cycles_in_quads(double cycles, const Problem& problem, const Kernel& kernel,
                                Index depth) {
  const Index sums = std::min<Index>(ceil_div(problem.m, 4), 4) * ceil_div(problem.n, 4);
  const Index in_flight = sums * overlapped_chains(kernel, sums, depth);
  return cycles * std::max(real(sums_in_flight) / real(in_flight), problem.n > 4 ? 1.25 : 1.75);
}

/// A multiply-add of floats takes more than its `cycles` in a narrow or a short register tile,
/// which is given `depth` k at a time.
double multiply_cycles_in_tiles(double cycles, const Problem& problem, const KernelSet& set,
                                const Tuning& tuning, const Blocking& blocking, Index depth) {
  const Kernel& kernel = *blocking.kernel;
  if (kernel.access == Access::quads)
    return multiply_cycles_in_quads(cycles, problem, kernel, depth);
  if (problem.n < set.lanes) cycles *= masking_cost;
  if (kernel.access == Access::columns && !set.has_512_bits()) cycles *= transposing_cost;
  const Index vectors = std::min(blocking.vectors, ceil_div(problem.n, set.lanes));
  if (kernel.access == Access::rows && set.has_512_bits()) {
    // Shuffles can stand in for some broadcasts of an A that lies along K.
    const bool shuffles =
        problem.m > 4 && (problem.a.rows_contiguous() || blocking.a != Supply::in_place);
    cycles =
        std::max(cycles, (shuffles ? 0.8 : 1) / (tuning.broadcasts * real(vectors * set.lanes)));
  }
  const Index tallest =
      std::max(sums_in_flight, kernel.access == Access::columns ? kernel.height(1) : 0);
  const Index rows = ceil_div(problem.m, ceil_div(problem.m, tallest));
  // A short chain overlaps those of the next tiles.
  Index in_flight = (problem.k > 16 ? rows : std::min(problem.m, sums_in_flight)) * vectors;
  in_flight *= overlapped_chains(kernel, in_flight, depth);
  if (kernel.access == Access::rows && problem.k <= 32) in_flight *= 2;
  if (in_flight >= sums_in_flight || kernel.takes_words()) return cycles;
  return std::max(cycles, multiply_cycles(set, tuning) * real(sums_in_flight) / real(in_flight));
}

void add_costs_of_tiles(Rates& rates, const Problem& problem, const KernelSet& set,
                        const Blocking& blocking) {
  const Kernel& kernel = *blocking.kernel;
  const double cycles = rates.multiply * (kernel.takes_words() ? 1 : kernel.multiply_cost);
  if (const Index columns = traits_of(kernel.access).columns; columns != 0) rates.lanes = columns;
  if (kernel.access == Access::columns && problem.n < rates.lanes)
    rates.b_run = ragged_transpose_cost;
  const double alone =
      multiply_cycles_in_tiles(cycles, problem, set, rates.tuning, blocking, chunk_depth);
  rates.multiply =
      multiply_cycles_in_tiles(cycles, problem, set, rates.tuning, blocking, problem.k);
  rates.lone_chunk = (alone - rates.multiply) *
                     real(chunk_depth * round_up(problem.n, rates.lanes)) / real(problem.n);
}

/// Starting on a part of a row of B that is read in place.
double restarting_cycles(const Problem& problem, const Tuning& tuning, const Blocking& blocking) {
  const bool is_far = b_is_far(problem, tuning);
  if (blocking.depth < chunk_depth / 4) return tuning.memory_latency / (is_far ? 1 : 4);
  // A lone row's sweep starts four rows at once.
  const bool sweeps = blocking.whole != nullptr && blocking.whole == blocking.kernel->sweeping;
  if (sweeps && is_far) return tuning.memory_latency / 4;
  // The hardware's prefetches run on into the next part, and nothing hides a lone row's reads.
  const bool is_bound_by_l3 =
      problem.m == 1 && problem.b.rows_contiguous() &&
      real(problem.k) * real(problem.n * size_of(problem.b.type)) > real(tuning.caches.l2);
  return is_bound_by_l3 ? real(2 * cache_line) / tuning.far_bandwidth : 0;
}

}  // namespace

double a_staging_cycles(const MatrixLayout& a, const KernelSet& set, const Kernel& kernel) {
  if (kernel.a == AFormat::floats) return staging_cycles(a, set);
  if (traits(a.type).bits < 8 || !(a.rows_contiguous() || a.columns_contiguous()))
    return staging_cycles(a, set) + per_element(copy_cost, set);
  return (real(set.a_bytes(kernel)) * per_element(copy_cost * 0.7, set)) +
         (a.rows_contiguous() ? 0 : real(size_of(a.type)) * code_transpose_cost);
}

double shallow_cost(const Problem& problem, const Kernel& kernel) {
  const Index bytes = problem.k * traits_of(kernel.a).bytes;
  return kernel.multiply_cost * real(round_up(bytes, word_bytes)) / real(bytes);
}

KernelCosts::KernelCosts(const Problem& problem, const Kernel& kernel)
    : multiply(kernel.multiply_cost),
      b((real(ceil_div(problem.m, kernel.height())) * kernel.decode_cost) +
        (real(kernel.widened_bits) / 8)) {
  if (!traits_of(kernel.a).is_integer) return;
  if (!kernel.widens() && has_column_terms(problem, kernel)) b += 0.8;
  const SegmentCuts cuts(problem);
  Index depth = std::min(problem.k, cuts.at_chunks ? chunk_depth : span_depth);
  for (const Index group : {cuts.a, cuts.b}) depth = group == 0 ? depth : std::min(depth, group);
  // A segment takes whole steps, and then a few instructions; a matrix unit's go through L1.
  const bool halves = kernel.always_has_terms && !kernel.is_scaled && depth == problem.k &&
                      traits_of(kernel.a).keeps_halves_apart();
  multiply = ((multiply * real(round_up(depth, kernel.step / (halves ? 2 : 1)))) +
              (kernel.unit != nullptr ? 16 : 4)) /
             real(depth);
}

Rates::Rates(const Problem& problem, const KernelSet& set, const Tuning& row,
             const Blocking& blocking)
    : multiply(multiply_cycles(set, row)),
      a(real(traits(problem.a.type).bits) / 16 / row.far_bandwidth),
      b(real(traits(problem.b.type).bits) / 16 / row.far_bandwidth),
      c(output_cycles(problem, set)),
      c_runs_down(runs_down_columns(problem.c)),
      c_run(c_runs_down ? problem.m : problem.n),
      all_columns(problem.n),
      lanes(set.lanes),
      element(set.element()),
      tuning(row) {
  const Kernel& kernel = *blocking.kernel;
  const int staged = int{blocking.a != Supply::in_place} + int{blocking.b != Supply::in_place};
  passes =
      (staged * staging_overhead) + (stores_directly(problem, kernel) ? 0 : finishing_overhead);
  if (blocking.a == Supply::staged) add_costs_of_staging_a(*this, problem, set, blocking);
  if (blocking.a == Supply::shared) {
    a = real(set.a_bytes(kernel)) / 2 / row.far_bandwidth;
    once = real(problem.m * problem.k) * a_staging_cycles(problem.a, set, kernel);
  }
  if (kernel.takes_words()) {
    const KernelCosts costs(problem, kernel);
    b += multiply * costs.b;
    multiply *= blocking.whole != nullptr ? shallow_cost(problem, kernel) : costs.multiply;
    add_costs_of_words(*this, problem, set);
  } else if (blocking.b == Supply::staged) {
    add_costs_of_staging_b(*this, problem, set);
  } else {
    b_restart = restarting_cycles(problem, row, blocking);
  }
  if (kernel.access == Access::chunks) {
    multiply += per_element(transpose_cost, set);
    lone_chunk = multiply * real((set.lanes - 1) * chunk_depth);
  }
  if (kernel.access == Access::chunks || kernel.access == Access::dot) {
    multiply *= kernel.multiply_cost;
    // Several rows take their columns four at a time.
    lanes = problem.m > 1 && kernel.access == Access::dot ? 4 : 1;
    c += dot_cost;
  } else if (kernel.a != AFormat::floats && kernel.takes_words()) {
    lanes = panel_width;
    // An odd vector has a tile of its own, with a broadcast for every instruction.
    const Index vectors = round_up(problem.n, lanes) / set.lanes;
    if (vectors % 2 == 1 && blocking.whole == nullptr) multiply *= 1 + (0.5 / real(vectors));
  } else {
    add_costs_of_tiles(*this, problem, set, blocking);
  }
}

double Rates::sums(Index rows, Index columns, Index depth) const {
  const double per_k = (real(rows) * real(round_up(columns, lanes)) * multiply) + (real(rows) * a) +
                       (real(columns) * b) + b_run + (columns < all_columns ? b_restart : 0);
  return (per_k * real(depth)) + (real(rows) * a_run) + tile_overhead;
}

double Rates::epilogue(Index rows, Index columns) const {
  const auto [runs, run] = c_runs_down ? std::pair(columns, rows) : std::pair(rows, columns);
  return (real(rows) * std::max(real(columns) * c, least_row_cost)) +
         (run < c_run ? real(runs) * tuning.border_cost : 0);
}

double Rates::partial(Index rows, Index columns) const {
  return real(rows) * real(round_up(columns, lanes) * element) / tuning.far_bandwidth;
}

}  // namespace tilemul::cpu
