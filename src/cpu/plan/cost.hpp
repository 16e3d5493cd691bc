// The planner's cost model, in cycles. It only ranks plans; no result depends on it.
#pragma once

#include "cpu/plan/blocking.hpp"

namespace tilemul::cpu {

/// Cycles per multiply-add, and per element of A, B and C that a tile touches.
struct Rates {
  double multiply;
  double a;
  double b;
  double c;
  /// Per k and tile: starting on a row of B that the hardware has not been prefetching.
  double b_run = 0;
  /// Per row of a tile: narrowing an integer A, and calling the kernels for each strip.
  double a_run = 0;
  /// Per element of C: what a chunk costs extra when it has to be published alone.
  double lone_chunk = 0;
  /// Which way C is contiguous, and for how many elements.
  bool c_runs_down;
  Index c_run;
  Index lanes;
  Index element;

  Rates(const Problem& problem, const KernelSet& set, const Blocking& blocking);

  /// Staging and multiplying, without the epilogue.
  [[nodiscard]] double sums(Index rows, Index columns, Index depth) const;
  [[nodiscard]] double epilogue(Index rows, Index columns) const;
  [[nodiscard]] double tile(Index rows, Index columns, Index depth) const {
    return sums(rows, columns, depth) + epilogue(rows, columns);
  }
  /// Writing one partial sum where another core will read it, or reading it there.
  [[nodiscard]] double partial(Index rows, Index columns) const;
};

/// Decoding one element of this operand into a buffer.
double staging_cycles(const MatrixLayout& operand, const KernelSet& set);

/// Starting one phase on `workers` and collecting them again.
double phase_cycles(int workers);

/// A shorter job is over before a second worker could help.
inline constexpr double least_parallel_cycles = 6000;

/// The most workers, up to `available`, that each get several times the work of starting them.
int workers_worth_starting(double cycles, int available);

}  // namespace tilemul::cpu
