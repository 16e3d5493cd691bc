// The plan of a product that is cut into tiles and blocks.
#pragma once

#include "cpu/plan/blocking.hpp"
#include "cpu/plan/request.hpp"
#include "cpu/plan/tiling.hpp"
#include "cpu/plan/workspace_layout.hpp"

namespace tilemul::cpu {

struct TiledPlan {
  /// Transposes `planned` if that is faster, and keeps a reference to it.
  TiledPlan(Problem& planned, const KernelSet& kernels, const Request& request);
  /// For the tiles of `chosen` that have up to `rows` rows.
  TiledPlan(const Problem& planned, const KernelSet& kernels, const Blocking& blocks,
            const Tiling& chosen, Index rows);

  /// How many of the workers it is worth waking to stage A once for all.
  [[nodiscard]] int shared_staging_workers() const;

  const Problem& problem;
  const KernelSet& set;
  Blocking blocking;
  Tiling tiling;
  Index most_rows;
  /// Whether a shared tile is folded by its last worker rather than in a phase of its own.
  bool fold_at_once;
  WorkspaceLayout workspace;
};

}  // namespace tilemul::cpu
