// The phases of a product: shared staging, then multiply and fold for each round.
#include "cpu/run/driver.hpp"

#include <algorithm>
#include <atomic>
#include <new>
#include <optional>
#include <variant>

#include "cpu/run/fold.hpp"
#include "cpu/run/multiplier.hpp"
#include "cpu/run/panel_multiplier.hpp"
#include "cpu/runtime/phase.hpp"
#include "cpu/runtime/scratch.hpp"
#include "format/summation.hpp"

namespace tilemul::cpu {
namespace {

using Counter = std::atomic<Index>;

/// One worker's multiplier, made anew when a tile needs another blocking.
class Worker {
 public:
  Worker(std::span<const TiledPlan* const> variants, const Pointers& data, std::byte* workspace,
         int number)
      : variants_(variants), data_(data), workspace_(workspace), number_(number) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    if (unit_ != nullptr) unit_->release();
  }

  void whole_tile(Index number) {
    const Tile tile = variants_.front()->tiling.grid.tile(number);
    multiplier_for(tile).whole_tile(tile);
  }

  void publish(const Piece& piece) {
    const Tile tile = variants_.front()->tiling.grid.tile(piece.tile);
    multiplier_for(tile).publish(tile, piece);
  }

 private:
  TileWorker& multiplier_for(const Tile& tile) {
    const TiledPlan* const plan = *std::ranges::find_if(
        variants_, [&](const TiledPlan* tried) { return tile.rows.size() <= tried->most_rows; });
    if (current_ != nullptr && plan == plan_) return *current_;
    plan_ = plan;
    const PanelFamily* const panels = plan->blocking.panel_family;
    if (unit_ == nullptr && panels != nullptr && panels->unit != nullptr) {
      unit_ = panels->unit;
      unit_->configure();
    }
    if (panels == nullptr) {
      current_ = &storage_.emplace<Multiplier>(*plan, data_, workspace_, number_);
    } else {
      current_ = &storage_.emplace<PanelMultiplier>(*plan, data_, workspace_, number_);
    }
    return *current_;
  }

  std::span<const TiledPlan* const> variants_;
  const Pointers& data_;
  std::byte* workspace_;
  int number_;
  const TiledPlan* plan_ = nullptr;
  TileWorker* current_ = nullptr;
  /// Configured at its first use, for the rest of this task.
  const TileUnit* unit_ = nullptr;
  std::variant<std::monostate, Multiplier, PanelMultiplier> storage_;
};

class Driver {
 public:
  Driver(std::span<const TiledPlan* const> variants, const Pointers& data, std::byte* workspace)
      : variants_(variants),
        plan_(*variants.back()),
        tiling_(plan_.tiling),
        split_(tiling_.split),
        data_(data),
        workspace_(aligned_to_line(workspace)) {}

  void run(Executor* executor) {
    if (plan_.blocking.a == Supply::shared) stage_shared_a(executor);
    for (int worker = 0; worker < split_.workers && steals(); ++worker) {
      new (queue_memory(worker)) Counter(split_.whole_tiles_of(worker).begin);
    }
    const Index rounds = split_.sharers > 0 ? split_.rounds() : 1;
    for (Index round = 0; round < rounds; ++round) {
      for (Index tile = split_.whole_tiles; tile < split_.tiles && plan_.fold_at_once; ++tile) {
        new (progress_memory(tile)) Counter(split_.chunks_in(round).size());
      }
      run_phase(executor, split_.workers, [&](int worker) { multiply(worker, round); });
      if (split_.sharers == 0 || plan_.fold_at_once) continue;
      run_phase(executor, split_.workers, [&](int worker) {
        for_each_fold_strip(tiling_, worker, [&](Index tile, Range rows) {
          fold_rows(plan_, data_, workspace_, tile, round, rows);
        });
      });
    }
  }

 private:
  /// With one tile each there is nothing to steal.
  [[nodiscard]] bool steals() const {
    return split_.workers > 1 && split_.whole_tiles > split_.workers;
  }

  [[nodiscard]] std::byte* queue_memory(int worker) const {
    return workspace_ + (worker * cache_line);
  }
  [[nodiscard]] std::byte* progress_memory(Index tile) const {
    return workspace_ + plan_.workspace.progress + ((tile - split_.whole_tiles) * cache_line);
  }
  static Counter& counter_at(std::byte* memory) {
    return *std::launder(reinterpret_cast<Counter*>(memory));
  }

  void stage_shared_a(Executor* executor) const {
    const Problem& problem = plan_.problem;
    const Operand a = operand_of(problem, Role::a, data_);
    const Rows target{workspace_ + plan_.workspace.shared_a, plan_.workspace.shared_a_stride};
    // Blocks of this height and one chunk's depth are read and written in whole cache lines.
    constexpr Index height = 64;
    const Index across = ceil_div(problem.k, chunk_depth);
    const Index blocks = ceil_div(problem.m, height) * across;
    const int workers = plan_.shared_staging_workers();
    run_phase(executor, workers, [&](int worker) {
      const Range share = even_share(blocks, workers, worker);
      for (Index block = share.begin; block < share.end; ++block) {
        const Range rows = Range{0, problem.m}.slice(block / across * height, height);
        const Range depth = Range{0, problem.k}.slice(block % across * chunk_depth, chunk_depth);
        stage_rows(*plan_.set.passes, a, rows, depth,
                   target.at(rows.begin, depth.begin * plan_.set.element()));
      }
    });
  }

  void multiply(int worker, Index round) const {
    Worker multiplier(variants_, data_, workspace_, worker);
    // Shared work goes first, because nobody else can take it over.
    if (worker < split_.sharers) multiply_shared(multiplier, worker, round);
    if (round > 0) return;
    if (!steals()) {
      const Range own = split_.whole_tiles_of(worker);
      for (Index tile = own.begin; tile < own.end; ++tile) multiplier.whole_tile(tile);
      return;
    }
    // Its own queue, and those 1, 2, 4... further on. Looking at all would take workers² reads.
    for (int step = 0; step < split_.workers; step = std::max(2 * step, 1)) {
      drain_queue(multiplier, (worker + step) % split_.workers);
    }
  }

  void multiply_shared(Worker& multiplier, int worker, Index round) const {
    for (Cursor cursor(split_, worker, round); cursor.next();) {
      const Piece& piece = cursor.piece();
      if (piece.partials == 0) {
        multiplier.whole_tile(piece.tile);
        continue;
      }
      multiplier.publish(piece);
      const Index chunks = piece.chunks.size();
      if (plan_.fold_at_once &&
          counter_at(progress_memory(piece.tile)).fetch_sub(chunks) == chunks) {
        fold_rows(plan_, data_, workspace_, piece.tile, round, {0, tiling_.grid.rows.largest()});
      }
    }
  }

  void drain_queue(Worker& multiplier, int owner) const {
    const Range tiles = split_.whole_tiles_of(owner);
    Counter& next = counter_at(queue_memory(owner));
    // Tiny tiles are taken many at a time, so that the counter is rarely touched.
    const Index handful = std::max<Index>(tiles.size() / 64, 1);
    while (next.load(std::memory_order_relaxed) < tiles.end) {
      const Range taken = tiles.slice(next.fetch_add(handful, std::memory_order_relaxed), handful);
      for (Index tile = taken.begin; tile < taken.end; ++tile) multiplier.whole_tile(tile);
    }
  }

  std::span<const TiledPlan* const> variants_;
  const TiledPlan& plan_;
  const Tiling& tiling_;
  const WorkSplit& split_;
  Pointers data_;
  std::byte* workspace_;
};

}  // namespace

void run_tiled(std::span<const TiledPlan* const> variants, const Pointers& data, Executor* executor,
               std::byte* workspace) {
  std::optional<BorrowedWorkspace> borrowed;
  if (workspace == nullptr) workspace = borrowed.emplace(variants.back()->workspace.total).data();
  Driver(variants, data, workspace).run(executor);
}

}  // namespace tilemul::cpu
