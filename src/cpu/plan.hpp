// Everything that is decided about a product on the CPU before any data is read.
#pragma once

#include <optional>
#include <string>

#include "cpu/blocking.hpp"
#include "cpu/cover.hpp"
#include "cpu/machine.hpp"
#include "cpu/tiling.hpp"
#include "problem/problem.hpp"

namespace tilemul::cpu {

struct Request {
  const Isa* isa;
  Caches caches;
  /// The most workers to use; small jobs take fewer unless `exact_workers` is set.
  int workers;
  bool exact_workers;
  Schedule schedule;
  Determinism determinism;
};

/// The workspace: a shared part, then one equal part per worker. Members are byte offsets.
struct WorkspaceLayout {
  /// The queues of whole tiles come first, then a count of finished chunks per shared tile.
  Index progress;
  Index shared_a;
  /// Each shared tile's sum over the rounds so far.
  Index carried;
  Index first_worker;
  Index worker_stride;

  /// Within a worker's part; staged B comes first.
  Index staged_a;
  Index chains;
  Index sums;
  /// The current span's sums, when there is more than one span.
  Index span_sums;
  Index partials;

  Index shared_a_stride;
  Index staged_a_stride;
  /// From panel to panel; zero if staged B is plain rows.
  Index staged_b_panel_stride;
  Index staged_b_row_stride;
  Index sums_stride;
  /// One tile of sums.
  Index slot_bytes;
  /// Includes room to align the start.
  Index total;
};

/// Refers to its problem, and is not zeroed, because planning a tiny product must take nanoseconds.
struct Plan {
  /// Transposes `planned` if that is faster.
  Plan(Problem& planned, const Request& request);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() = default;

  const Problem& problem;
  const Isa& isa;
  const KernelSet& set;
  /// Whether the kernels have an epilogue to apply besides the store.
  bool has_steps;
  Blocking blocking;

  /// A small product on one thread is one pass of `cover` with `walk`, and has no tiling.
  bool single_pass = false;
  Walk walk;
  Cover cover;

  std::optional<Tiling> tiling;
  /// Whether a shared tile is folded by its last worker rather than in a phase of its own.
  bool fold_at_once = false;
  WorkspaceLayout workspace;

  [[nodiscard]] int workers() const { return tiling ? tiling->split.workers : 1; }
  [[nodiscard]] std::string summary() const;
};

/// Whether staged A is kept for all of a tile's rows, because several blocks of columns use it.
inline bool keeps_staged_a(const Blocking& blocking, const TileGrid& grid) {
  return !blocking.depth_first && grid.columns.largest() > blocking.columns;
}

/// How many of the plan's workers it is worth waking to stage A once for all.
int shared_staging_workers(const Plan& plan);

WorkspaceLayout lay_out_workspace(const Problem& problem, const KernelSet& set,
                                  const Blocking& blocking, const Tiling& tiling);

}  // namespace tilemul::cpu
