// Replays a real plan through the cost model, with the driver's own cursors and fold strips.
#include "scaling/replay.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "api/plan_summary.hpp"
#include "format/packed_format.hpp"
#include "format/summation.hpp"
#include "format/view_internals.hpp"
#include "schedule/last_wave.hpp"

namespace tilemul::scaling {
namespace {

ConstView matrix(Type type, Index rows, Index columns, bool transposed) {
  if (transposed) return ConstView(nullptr, type, {columns, rows}).transposed();
  return {nullptr, type, {rows, columns}};
}

/// Without data, which planning never reads.
PackedViews packed_b(const Shape& shape) {
  PackedContents contents{};
  contents.type = shape.b;
  contents.rank = 2;
  contents.shape = {shape.k, shape.n};
  contents.block = {shape.packed_group, 1};
  if (shape.packed_group > 1) contents.parameters[0] = {1, Type::f16, 0b11};
  return views_of(contents, nullptr);
}

class Replay {
 public:
  Replay(const cpu::Plan& plan, const Problem& problem, const cpu::Tuning& tuning)
      : plan_(plan),
        problem_(problem),
        tiling_(plan.tiling),
        split_(tiling_.split),
        rates_(problem, *plan.set, tuning, plan.blocking) {}

  [[nodiscard]] Estimate run() const {
    double overhead = 0;
    double mean = 0;
    double longest = 0;
    for (Index round = 0; round < split_.rounds(); ++round) {
      const std::vector<double> busy = multiply_phase(round);
      mean += std::reduce(busy.begin(), busy.end()) / split_.workers;
      longest += std::ranges::max(busy);
      overhead += cpu::phase_cycles(split_.workers);
      if (split_.sharers > 0) overhead += fold_phase(round);
    }
    const double a = real(cpu::copies_of(plan_, problem_, Role::a));
    const double b = real(cpu::copies_of(plan_, problem_, Role::b));
    const bool turned = problem_.transposed;
    return {.cycles = shared_staging() + longest + overhead,
            .fold_cycles = overhead,
            .balance = mean / longest,
            .a_stagings = turned ? b : a,
            .b_stagings = turned ? a : b,
            .tiles = split_.tiles,
            .shared_tiles = split_.shared_tiles(),
            .workspace_bytes = plan_.workspace.total};
  }

 private:
  [[nodiscard]] double shared_staging() const {
    if (plan_.blocking.a != cpu::Supply::shared) return 0;
    const int workers = plan_.shared_staging_workers(problem_);
    return (real(problem_.m * problem_.k) *
            cpu::a_staging_cycles(problem_.a, *plan_.set, *plan_.blocking.kernel) / workers) +
           cpu::phase_cycles(workers);
  }

  [[nodiscard]] double whole_tile(Index number) const {
    const Tile tile = tiling_.grid.tile(number);
    return rates_.tile(tile.rows.size(), tile.columns.size(), problem_.k);
  }

  [[nodiscard]] double piece_cycles(const Piece& piece) const {
    if (piece.partials == 0) return whole_tile(piece.tile);
    const Tile tile = tiling_.grid.tile(piece.tile);
    const Range depth = Range{0, problem_.k}.slice(piece.chunks.begin * chunk_depth,
                                                   piece.chunks.size() * chunk_depth);
    return real(piece.partials) *
           (rates_.sums(tile.rows.size(), tile.columns.size(), depth.size() / piece.partials) +
            rates_.partial(tile.rows.size(), tile.columns.size()));
  }

  /// Each worker's time.
  [[nodiscard]] std::vector<double> multiply_phase(Index round) const {
    std::vector<double> busy(static_cast<std::size_t>(split_.workers));
    for (int worker = 0; worker < split_.sharers; ++worker) {
      for (Cursor cursor(split_, worker, round); cursor.next();)
        busy[worker] += piece_cycles(cursor.piece());
    }
    // Stealing gives each whole tile to whoever is free first.
    for (Index tile = 0; tile < split_.whole_tiles && round == 0; ++tile) {
      *std::ranges::min_element(busy) += whole_tile(tile);
    }
    return busy;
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
      for_each_fold_strip(split_, tiling_.grid.rows.largest(), worker, [&](Index tile, Range rows) {
        cycles += fold_cycles(tile, round, rows.size());
      });
      longest = std::max(longest, cycles);
    }
    return longest + cpu::phase_cycles(split_.workers);
  }

  const cpu::Plan& plan_;
  const Problem& problem_;
  const cpu::Tiling& tiling_;
  const WorkSplit& split_;
  cpu::Rates rates_;
};

}  // namespace

Estimate replay(const Shape& shape, int workers) {
  ConstView b = matrix(shape.b, shape.k, shape.n, shape.b_transposed);
  std::optional<PackedViews> packed;
  if (shape.packed_group > 0) {
    b = packed.emplace(packed_b(shape)).codes;
    if (shape.packed_group > 1) b = ViewInternals::quantized(b, &packed->quantization);
  }
  const ConstView a = matrix(shape.a, shape.m, shape.k, shape.a_transposed);
  const Type usual = result_type(a, b, {});
  Problem problem = describe(
      a, b, View(nullptr, bits_of(usual) < 32 ? Type::f32 : usual, {shape.m, shape.n}), {});
  const cpu::Machine& machine = cpu::machine();
  const cpu::Request request{machine.isa, machine.tuning,      workers,
                             true,        Schedule::automatic, Determinism::invariant};
  const cpu::Plan plan(problem, request);
  return Replay(plan, problem, request.tuning).run();
}

double efficiency(const Shape& shape, int workers) {
  return replay(shape, 1).cycles / (workers * replay(shape, workers).cycles);
}

}  // namespace tilemul::scaling
