// The limits are where the other kernels draw level on Zen 5.
#include "cpu/plan/quads.hpp"

#include <algorithm>

#include "cpu/finish/epilogue.hpp"
#include "cpu/plan/choice.hpp"

namespace tilemul::cpu {
namespace {

MatrixLayout right_operand(const Problem& problem, bool exchanged) {
  return exchanged ? problem.a.transposed() : MatrixLayout(problem.b);
}

/// They must spare a quarter of the FMAs of tiles whose second vector is half idle.
bool gains_from_two_passes(const Problem& problem, bool exchanged, bool is_across_c) {
  const auto [m, n] = exchanged ? std::pair(problem.n, problem.m) : std::pair(problem.m, problem.n);
  if (n <= 16 || m <= 16 || problem.k < 40 ||
      real(ceil_div(m, 4)) * real(ceil_div(n, 4)) > 0.76 * 2 * real(m))
    return false;
  if (is_across_c || !sums_are_final(problem)) return m <= 20 || (m > 32 && m <= 40 && n <= 20);
  return problem.k <= 2048 || right_operand(problem, exchanged).rows_contiguous();
}

bool gains_from_quads(const Problem& problem, bool exchanged) {
  const auto [m, n] = exchanged ? std::pair(problem.n, problem.m) : std::pair(problem.m, problem.n);
  // A lone column would leave most lanes idle.
  if (n == 1 || m < std::min<Index>(n, 3)) return false;
  // With half of the lanes idle, many rows are better transposed.
  if (n == 2 && m > 16 && problem.k > 32) return false;
  const bool is_across_c = exchanged != runs_down_columns(problem.c);
  // So are rows in the cache with a quarter idle, if that spares C a transposition.
  if (is_across_c && n <= 6 && n != 4 && m >= 40 && real(m) * real(problem.k) <= 0x1p18 &&
      right_operand(problem, exchanged).columns_contiguous())
    return false;
  if (n > most_quad_columns) return gains_from_two_passes(problem, exchanged, is_across_c);
  // The sums then take a pass of their own to C. That pays sooner if the rows, as lanes, would
  // leave half of a second vector idle.
  if (is_across_c || !sums_are_final(problem))
    return problem.k >= (n > 4 && m > 16 && m <= 24 ? 40 : 56);
  // A resident kernel is as fast, unless it has to stage B.
  if (problem.k > 16) return true;
  if (!right_operand(problem, exchanged).rows_contiguous()) return n <= 8 || m <= 32;
  return m > 4 && n <= 8 && problem.k >= (n <= 4 ? 8 : 12);
}

bool prefers_dots(const Problem& problem, const KernelSet& set, const Request& request) {
  const auto [few, many] = std::minmax(problem.m, problem.n);
  // They take only four of the many lines at a time, too few to keep memory busy.
  const bool is_far =
      real(many) * real(problem.k * set.element()) > real(request.tuning.far_bytes());
  // Sixteen that share a set of L1 do no better.
  const Index stride = problem.m > problem.n ? problem.a.row_stride : problem.b.column_stride;
  const Index far_lines = aliases(stride) ? 4 : 3;
  return request.determinism == Determinism::repeatable && problem.a.rows_contiguous() &&
         problem.b.columns_contiguous() && problem.k >= least_dotted_depth(problem, set) &&
         (few <= (is_far ? far_lines : max_tile_rows) ||
          many <= (problem.k > chunk_depth ? 32 : 64));
}

}  // namespace

bool can_take_quads(const Problem& problem, bool exchanged) {
  const MatrixLayout b = right_operand(problem, exchanged);
  return (exchanged ? problem.m : problem.n) <= 2 * most_quad_columns && problem.k > 1 &&
         is_readable(problem, Role::a) && is_readable(problem, Role::b) &&
         right_operand(problem, !exchanged).columns_contiguous() &&
         (b.rows_contiguous() || b.columns_contiguous());
}

std::optional<Choice> choice_of_quads(const Problem& problem, const Request& request) {
  if (!request.tuning.takes_quads) return std::nullopt;
  const KernelSet& set = request.isa->kernels(problem.accumulator);
  const bool runs_down = runs_down_columns(problem.c);
  for (const bool exchanged : {runs_down, !runs_down}) {
    if (!can_take_quads(problem, exchanged) || !gains_from_quads(problem, exchanged)) continue;
    const Kernel* const kernel = set.find(Access::quads, Encoding::f32);
    if (kernel == nullptr || prefers_dots(problem, set, request)) break;
    return Choice{exchanged, kernel, Nest::stream};
  }
  return std::nullopt;
}

}  // namespace tilemul::cpu
