// The cost model. Its constants are round figures for a Zen 3 core.
#include "cpu/plan/cost.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "cpu/finish/epilogue.hpp"
#include "format/summation.hpp"

namespace tilemul::cpu {
namespace {

/// Bytes per cycle that one core reads from beyond its own caches.
constexpr double far_bandwidth = 8;
/// The wait for the first line of a run from memory.
constexpr double memory_latency = 200;
/// Independent sums that keep the FMA pipes full: four cycles of latency on two pipes.
constexpr Index sums_in_flight = 8;
/// How much slower a tile of one masked vector is than its FMAs alone.
constexpr double masking_cost = 1.3;
/// Finding a tile and setting up its blocks.
constexpr double tile_overhead = 200;
/// Starting on a row of an integer A, and adding up its terms.
constexpr double narrowing_overhead = 80;
/// Where two tiles meet in a row of C, each core's prefetches take lines that the other is writing.
constexpr double border_cost = 300;
/// One level of the pool's tree, down and up again.
constexpr double handover = 1000;

/// Reading a row of B that is shorter than a panel.
constexpr double ragged_row_cost = 6;
/// Per byte.
constexpr double code_transpose_cost = 0.2;

// Cycles per vector.
constexpr double copy_cost = 2;
constexpr double transpose_cost = 4;
constexpr double gather_cost = 20;
constexpr double narrow_decode_cost = 1;
constexpr double word_packing_cost = 1;

double per_element(double per_vector, const KernelSet& set) { return per_vector / real(set.lanes); }

double reading_cycles(const MatrixLayout& operand) {
  return real(traits(operand.type).bits) / 8 / far_bandwidth / 2;
}

double a_staging_cycles(const MatrixLayout& a, const KernelSet& set, const PanelFamily* family) {
  if (family == nullptr || family->a_form == AForm::floats) return staging_cycles(a, set);
  const bool keeps_codes = is_byte_form(family->a_form) || family->a_form == AForm::bf16;
  if (!keeps_codes || traits(a.type).bits < 8 || !(a.rows_contiguous() || a.columns_contiguous()))
    return staging_cycles(a, set) + per_element(copy_cost, set);
  return real(size_of(a.type)) *
         (per_element(copy_cost / 2, set) + (a.rows_contiguous() ? 0 : code_transpose_cost));
}

double output_cycles(const Problem& problem, const KernelSet& set) {
  if (stores_directly(problem) || sums_are_output(problem)) return per_element(copy_cost, set);
  // Across its rows, C is written in short runs that seldom fill their cache lines.
  const double passes = runs_down_columns(problem.c) ? 3 : 1;
  return per_element(2 * copy_cost, set) + (passes * staging_cycles(problem.c, set));
}

void add_panel_costs(Rates& rates, const Problem& problem, const KernelSet& set,
                     const PanelFamily& family) {
  rates.multiply *= family.multiply_cost;
  rates.lanes = panel_width;
  if (is_integer_form(family.a_form)) rates.a_run = narrowing_overhead;
  rates.b += set.cycles * family.decode_cost *
             real(family.any_rows != nullptr ? 1 : ceil_div(problem.m, family.height));
  if (family.expand != nullptr) rates.b += per_element(copy_cost / 2, set);
  if (problem.b.layout != Layout::column_panels) {
    rates.b += staging_cycles(problem.b, set);
    if (is_narrow(problem.b.type)) rates.b -= per_element(copy_cost + narrow_decode_cost, set);
  }
  if (problem.n < panel_width && problem.b.layout != Layout::column_panels) {
    rates.b *= real(panel_width) / real(problem.n);
    if (!runs_down_columns(problem.b)) rates.b_run = ragged_row_cost;
  }
  // One panel's kernel has a broadcast for every instruction.
  if (problem.n <= panel_width && family.wide_panels > 2) rates.multiply *= 2;
  // Packed the other way, its elements are moved one by one.
  if (problem.b.layout == Layout::row_panels) rates.b += gather_cost / 4;
}

}  // namespace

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

Rates::Rates(const Problem& problem, const KernelSet& set, const Blocking& blocking)
    : multiply(set.cycles),
      a(reading_cycles(problem.a)),
      b(reading_cycles(problem.b)),
      c(output_cycles(problem, set)),
      c_runs_down(runs_down_columns(problem.c)),
      c_run(c_runs_down ? problem.m : problem.n),
      lanes(set.lanes),
      element(set.element()) {
  if (blocking.a == Supply::staged) a += a_staging_cycles(problem.a, set, blocking.panel_family);
  if (blocking.panel_family != nullptr) {
    add_panel_costs(*this, problem, set, *blocking.panel_family);
    return;
  }
  if (blocking.b == Supply::staged) b += staging_cycles(problem.b, set);
  if (blocking.b == Supply::in_place && blocking.depth < chunk_depth / 4) b_run = memory_latency;
  const Access access = blocking.family->access;
  if (access == Access::chunks) {
    multiply += per_element(transpose_cost, set);
    lone_chunk = multiply * real((set.lanes - 1) * chunk_depth);
  }
  if (access == Access::chunks || access == Access::dot) {
    lanes = 1;
    return;
  }
  if (problem.n < set.lanes) multiply *= masking_cost;
  const Index vectors = std::min(blocking.vectors, ceil_div(problem.n, set.lanes));
  const Index in_flight = std::min(problem.m, sums_in_flight) * vectors;
  if (in_flight < sums_in_flight) multiply *= real(sums_in_flight) / real(in_flight);
}

double Rates::sums(Index rows, Index columns, Index depth) const {
  const double per_k = (real(rows) * real(round_up(columns, lanes)) * multiply) + (real(rows) * a) +
                       (real(columns) * b) + b_run;
  return (per_k * real(depth)) + (real(rows) * a_run) + tile_overhead;
}

double Rates::epilogue(Index rows, Index columns) const {
  const auto [runs, run] = c_runs_down ? std::pair(columns, rows) : std::pair(rows, columns);
  return real(runs) * ((real(run) * c) + (run < c_run ? border_cost : 0));
}

double Rates::partial(Index rows, Index columns) const {
  return real(rows) * real(round_up(columns, lanes) * element) / far_bandwidth;
}

double phase_cycles(int workers) {
  return handover * static_cast<double>(std::bit_width(static_cast<unsigned>(workers - 1)));
}

int workers_worth_starting(double cycles, int available) {
  if (cycles < least_parallel_cycles) return 1;
  int workers = available;
  while (workers > 1 && cycles < 3 * workers * phase_cycles(workers)) workers = workers * 3 / 4;
  return workers;
}

}  // namespace tilemul::cpu
