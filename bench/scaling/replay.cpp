// Replays a real plan through the cost model, with the driver's own cursors and fold strips.
#include "scaling/replay.hpp"

#include <algorithm>
#include <vector>

#include "cpu/fold.hpp"
#include "cpu/tiled_plan.hpp"
#include "format/summation.hpp"

namespace tilemul::scaling {
namespace {

ConstView matrix(Index rows, Index columns, bool transposed) {
  if (transposed) return ConstView(nullptr, Type::f32, {columns, rows}).transposed();
  return {nullptr, Type::f32, {rows, columns}};
}

class Replay {
 public:
  explicit Replay(const cpu::TiledPlan& plan)
      : plan_(plan),
        tiling_(plan.tiling),
        split_(tiling_.split),
        rates_(plan.problem, plan.set, plan.blocking) {}

  [[nodiscard]] Estimate run() const {
    double work = shared_staging();
    double overhead = 0;
    for (Index round = 0; round < split_.rounds(); ++round) {
      work += multiply_phase(round);
      overhead += cpu::phase_cycles(split_.workers);
      if (split_.sharers > 0) overhead += fold_phase(round);
    }
    return {work + overhead, overhead, split_.tiles, split_.shared_tiles(), plan_.workspace.total};
  }

 private:
  [[nodiscard]] double shared_staging() const {
    if (plan_.blocking.a != cpu::Supply::shared) return 0;
    const Problem& problem = plan_.problem;
    const int workers = plan_.shared_staging_workers();
    return (real(problem.m * problem.k) * cpu::staging_cycles(problem.a, plan_.set) / workers) +
           cpu::phase_cycles(workers);
  }

  [[nodiscard]] double whole_tile(Index number) const {
    const Tile tile = tiling_.grid.tile(number);
    return rates_.tile(tile.rows.size(), tile.columns.size(), plan_.problem.k);
  }

  [[nodiscard]] double piece_cycles(const Piece& piece) const {
    if (piece.partials == 0) return whole_tile(piece.tile);
    const Tile tile = tiling_.grid.tile(piece.tile);
    const Range depth = Range{0, plan_.problem.k}.slice(piece.chunks.begin * chunk_depth,
                                                        piece.chunks.size() * chunk_depth);
    return real(piece.partials) *
           (rates_.sums(tile.rows.size(), tile.columns.size(), depth.size() / piece.partials) +
            rates_.partial(tile.rows.size(), tile.columns.size()));
  }

  [[nodiscard]] double multiply_phase(Index round) const {
    std::vector<double> busy(static_cast<std::size_t>(split_.workers));
    for (int worker = 0; worker < split_.sharers; ++worker) {
      for (Cursor cursor(split_, worker, round); cursor.next();)
        busy[worker] += piece_cycles(cursor.piece());
    }
    // Stealing gives each whole tile to whoever is free first.
    for (Index tile = 0; tile < split_.whole_tiles && round == 0; ++tile) {
      *std::ranges::min_element(busy) += whole_tile(tile);
    }
    return std::ranges::max(busy);
  }

  [[nodiscard]] double fold_cycles(Index number, Index round, Index rows) const {
    const Index columns = tiling_.grid.tile(number).columns.size();
    Index partials = 0;
    for_each_piece(split_, number, round,
                   [&](int, const Piece& piece) { partials += piece.partials; });
    return (real(partials) * rates_.partial(rows, columns)) + (2 * rates_.epilogue(rows, columns));
  }

  [[nodiscard]] double fold_phase(Index round) const {
    double longest = 0;
    if (plan_.fold_at_once) {
      // At worst, the worker that finishes last is left with a whole tile to fold.
      for (Index tile = split_.whole_tiles; tile < split_.tiles; ++tile) {
        longest = std::max(longest, fold_cycles(tile, round, tiling_.grid.rows.largest()));
      }
      return longest;
    }
    for (int worker = 0; worker < split_.workers; ++worker) {
      double cycles = 0;
      cpu::for_each_fold_strip(tiling_, worker, [&](Index tile, Range rows) {
        cycles += fold_cycles(tile, round, rows.size());
      });
      longest = std::max(longest, cycles);
    }
    return longest + cpu::phase_cycles(split_.workers);
  }

  const cpu::TiledPlan& plan_;
  const cpu::Tiling& tiling_;
  const WorkSplit& split_;
  cpu::Rates rates_;
};

}  // namespace

Estimate replay(const Shape& shape, int workers) {
  Problem problem = describe(matrix(shape.m, shape.k, shape.a_transposed),
                             matrix(shape.k, shape.n, shape.b_transposed),
                             View(nullptr, Type::f32, {shape.m, shape.n}), {});
  const cpu::Machine& machine = cpu::machine();
  const cpu::TiledPlan plan(
      problem, machine.isa->f32,
      {machine.isa, machine.caches, workers, true, Schedule::automatic, Determinism::invariant});
  return Replay(plan).run();
}

double efficiency(const Shape& shape, int workers) {
  return replay(shape, 1).cycles / (workers * replay(shape, workers).cycles);
}

}  // namespace tilemul::scaling
