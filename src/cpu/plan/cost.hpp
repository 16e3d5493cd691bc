// The planner's cost model, in cycles. It only ranks plans; no result depends on it.
#pragma once

#include "cpu/plan/blocking.hpp"

namespace tilemul::cpu {

/// The cycles of one multiply-add of floats.
inline double multiply_cycles(const KernelSet& set, const Tuning& tuning) {
  const double bytes = std::min(tuning.fma_bytes, real(2 * set.lanes * set.element()));
  return set.fma_slowness * real(set.element()) / bytes;
}

/// Of a multiply-add in a `shallow` kernel of words, which takes whole words.
double shallow_cost(const Problem& problem, const Kernel& kernel);

/// What a kernel takes over a problem, in multiply-adds of floats.
struct KernelCosts {
  /// For each multiply-add, and for each element of B that all the rows pass over.
  double multiply;
  double b;

  KernelCosts(const Problem& problem, const Kernel& kernel);
};

/// Cycles per multiply-add, and per element of A, B and C that a tile touches.
struct Rates {
  double multiply;
  double a;
  double b;
  double c;
  /// Per k and tile: starting on a row of B; and that where the tile has only a part of the row, so
  /// that the hardware has not been prefetching it.
  double b_run = 0;
  double b_restart = 0;
  /// Per row of a tile: starting to pack it, and adding up its terms.
  double a_run = 0;
  /// Per element of C: what a chunk costs extra when it has to be published alone.
  double lone_chunk = 0;
  /// For the whole product: packing a shared A.
  double once = 0;
  /// For each product: starting the passes that stage its operands and finish its sums.
  double passes = 0;
  /// Which way C is contiguous, and for how many elements.
  bool c_runs_down;
  Index c_run;
  Index all_columns;
  Index lanes;
  Index element;
  const Tuning& tuning;

  Rates(const Problem& problem, const KernelSet& set, const Tuning& row, const Blocking& blocking);

  /// Staging and multiplying, without the epilogue.
  [[nodiscard]] double sums(Index rows, Index columns, Index depth) const;
  [[nodiscard]] double epilogue(Index rows, Index columns) const;
  [[nodiscard]] double tile(Index rows, Index columns, Index depth) const {
    return sums(rows, columns, depth) + epilogue(rows, columns);
  }
  /// Writing one partial sum where another core will read it, or reading it there.
  [[nodiscard]] double partial(Index rows, Index columns) const;
};

/// Packing one element of A for this kernel.
double a_staging_cycles(const MatrixLayout& a, const KernelSet& set, const Kernel& kernel);

}  // namespace tilemul::cpu
