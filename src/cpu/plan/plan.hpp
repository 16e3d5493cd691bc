// Everything that is decided about a product on the CPU before any data is read.
#pragma once

#include <cmath>

#include "cpu/plan/workspace_layout.hpp"

namespace tilemul::cpu {

/// It holds no pointer to data and none of the problem's numbers, so it serves any problem with
/// the same `PlanKey`.
struct Plan {
  /// Transposes `problem` if that is faster.
  Plan(Problem& problem, const Request& request);
  /// For the tiles of `tiles` that have up to `rows` rows.
  Plan(const Problem& problem, const KernelSet& kernels, const Tuning& tuning,
       const Blocking& blocks, const Tiling& tiles, Index rows);

  [[nodiscard]] int workers() const { return tiling.split.workers; }
  [[nodiscard]] Index workspace_bytes() const { return workspace.total; }
  /// How many of the workers it is worth waking to stage A once for all.
  [[nodiscard]] int shared_staging_workers(const Problem& problem) const {
    const double each = a_staging_cycles(problem.a, *set, *blocking.kernel);
    return workers_worth_starting(real(problem.m * problem.k) * each, workers());
  }

  /// Whether its kernel writes a C that is stored by columns.
  [[nodiscard]] bool interleaves() const { return is_bare && !is_direct; }

  const KernelSet* set;
  /// Whether the problem was transposed for it.
  bool exchanged = false;
  /// Its kernel is null if there is nothing to compute.
  Blocking blocking{};
  Tiling tiling{};
  Index most_rows = 0;
  /// What its other workers spare the caller; infinite if they were asked for.
  double spared_cycles = HUGE_VAL;
  WorkspaceLayout workspace;
  /// Whether a shared tile is folded by its last worker rather than in a phase of its own.
  bool fold_at_once = true;
  /// The type of the sums as the micro-kernels leave them, unless they store directly to C.
  Type sums = Type::f32;
  bool is_direct = false;
  /// Whether each tile is one block with nothing to prefetch or share, and whether `cover` alone is
  /// then a whole product.
  bool is_one_block = false;
  bool is_bare = false;
  /// If not zero, it goes by slabs of this many, and the rest of it is for their `decoded_batch`.
  Index slab_products = 0;
  /// Whether the caller's thread takes each product as one block, with no driver.
  bool runs_alone = false;
  /// Whether that is one strip of floats, which are at most decoded before and moved after.
  bool only_moves = false;
  /// Whether the micro-kernels fetch the next block of B between them, in place of the prefetcher.
  bool shares_fetching = false;
  bool fetches_side_by_side = false;
  /// Whether each worker fetches its lines of C back from its neighbour before it writes them.
  bool reclaims_borders = false;

  /// For the first strip of the first block, from the operands as they are supplied.
  Walk walk{};
  ColumnLayout b_columns{};
  Cover cover;

 private:
  bool take_slabs(Problem& problem, const Request& request, Index products);
  void choose(Problem& problem, const Request& request);
  void complete(const Problem& problem, const Tuning& tuning);
  /// Where they lie, or where they are staged.
  void aim_walk_at_operands(const Problem& problem);
  /// For a plan that `only_moves` its sums: by way of a buffer, or of an interleaving kernel.
  void aim_sums_at_c(const Problem& problem);
};

}  // namespace tilemul::cpu
