// The phases of a product: shared staging, then multiply and fold for each round.
#include "cpu/run/driver.hpp"

#include <algorithm>
#include <atomic>
#include <new>
#include <optional>

#include "cpu/run/block_loop.hpp"
#include "cpu/run/fold.hpp"
#include "cpu/run/slab_loop.hpp"
#include "cpu/runtime/scratch.hpp"

namespace tilemul::cpu {
namespace {

/// What every worker is given.
struct Job {
  const Plan& first;
  /// The variants for more rows.
  std::span<const Plan* const> others;
  const Problem& problem;
  Pointers data;
  std::byte* workspace;
};

/// One worker's block loop, made anew when a tile needs another plan.
class Worker {
 public:
  Worker(const Job& job, int number) : job_(job), number_(number) {}
  Worker(Worker&&) = delete;
  ~Worker() {
    if (unit_ != nullptr) unit_->release();
  }

  void whole_tiles(Range numbers) {
    const Plan& first = job_.first;
    if (first.slab_products != 0) {
      multiply_slabs(first, job_.problem, job_.data, numbers,
                     job_.workspace + first.workspace.start_of(number_));
      return;
    }
    for (Index number = numbers.begin; number < numbers.end; ++number) {
      if (first.is_bare) {
        const Pointers item = job_.problem.item(job_.data, number);
        first.cover.run(first.walk, item.a, item.b, item.c, &no_inputs);
      } else {
        const Tile tile = first.tiling.grid.tile(number);
        loop_for(tile).whole_tile(tile);
      }
    }
  }

  void publish(const Piece& piece) {
    const Tile tile = job_.first.tiling.grid.tile(piece.tile);
    loop_for(tile).publish(tile, piece);
  }

 private:
  BlockLoop& loop_for(const Tile& tile) {
    const Plan* plan = &job_.first;
    for (auto other = job_.others.begin(); tile.rows.size() > plan->most_rows;) plan = *other++;
    if (plan == plan_) return *std::launder(reinterpret_cast<BlockLoop*>(storage_.data()));
    plan_ = plan;
    if (const MatrixUnit* const unit = plan_->blocking.kernel->unit;
        unit_ == nullptr && unit != nullptr) {
      unit_ = unit;
      unit_->configure();
    }
    return *new (storage_.data())
        BlockLoop(*plan_, job_.problem, job_.data, job_.workspace, number_);
  }

  const Job& job_;
  int number_;
  const Plan* plan_ = nullptr;
  /// Configured at its first use, for the rest of this task.
  const MatrixUnit* unit_ = nullptr;
  /// Not an optional, which would clear it first.
  alignas(BlockLoop) std::array<std::byte, sizeof(BlockLoop)> storage_;
  static_assert(std::is_trivially_destructible_v<BlockLoop>);
};

class Driver {
 public:
  Driver(const Job& job, const Plan& last)
      : job_(job), plan_(last), tiling_(plan_.tiling), split_(tiling_.split) {}

  void run(Executor* executor) {
    if (split_.workers > 1 && &executor_or_default(executor) == &pool_executor() &&
        !repays_pool(plan_.spared_cycles)) {
      executor = &serial_executor();
      // One worker stages only once what the tiles have in common.
      if (split_.sharers == 0) workers_ = 1;
    }
    if (plan_.blocking.a == Supply::shared) stage_shared_a(executor);
    for (int worker = 0; worker < split_.workers && steals(); ++worker) {
      counter(0, worker).store(split_.whole_tiles_of(worker).begin, std::memory_order_relaxed);
    }
    const Index rounds = split_.sharers > 0 ? split_.rounds() : 1;
    for (Index round = 0; round < rounds; ++round) {
      for (Index tile = split_.whole_tiles; tile < split_.tiles && plan_.fold_at_once; ++tile) {
        chunks_left(tile).store(split_.chunks_in(round).size(), std::memory_order_relaxed);
      }
      run_phase(executor, workers_, [*this, round](int worker) { multiply(worker, round); });
      if (split_.sharers == 0 || plan_.fold_at_once) continue;
      run_phase(executor, split_.workers, [&](int worker) {
        for_each_fold_strip(
            split_, tiling_.grid.rows.largest(), worker, [&](Index tile, Range rows) {
              fold_rows(plan_, job_.problem, job_.data, job_.workspace, tile, round, rows);
            });
      });
    }
  }

 private:
  [[nodiscard]] bool steals() const { return workers_ > 1 && split_.is_stolen_from(); }

  [[nodiscard]] std::atomic_ref<Index> counter(Index offset, Index line) const {
    return std::atomic_ref(
        *reinterpret_cast<Index*>(job_.workspace + offset + (line * cache_line)));
  }
  [[nodiscard]] std::atomic_ref<Index> chunks_left(Index tile) const {
    return counter(plan_.workspace.progress, tile - split_.whole_tiles);
  }

  void stage_shared_a(Executor* executor) const {
    const Problem& problem = job_.problem;
    // Even a transposed A is read in whole cache lines.
    const Index height = problem.m < 256 ? decoded_rows : 4 * decoded_rows;
    const Index across = ceil_div(problem.k, plan_.blocking.depth);
    const Index pieces = ceil_div(problem.m, height) * across;
    const int workers = plan_.shared_staging_workers(problem);
    run_phase(executor, workers, [&](int worker) {
      BlockLoop loop(plan_, problem, job_.data, job_.workspace, worker);
      const Range share = even_share(pieces, workers, worker);
      for (Index piece = share.begin; piece < share.end; ++piece) {
        loop.stage_shared_a(Range{0, problem.m}.slice(piece / across * height, height),
                            piece % across);
      }
    });
  }

  void multiply(int worker, Index round) const {
    Worker loops(job_, worker);
    // Shared work goes first, because nobody else can take it over.
    if (worker < split_.sharers) multiply_shared(loops, worker, round);
    if (round > 0) return;
    if (!steals()) {
      loops.whole_tiles(workers_ == 1 ? Range{0, split_.whole_tiles}
                                      : split_.whole_tiles_of(worker));
      return;
    }
    // Its own queue, and those 1, 2, 4... further on. Looking at all would take workers² reads.
    for (int step = 0; step < split_.workers; step = std::max(2 * step, 1)) {
      drain_queue(loops, (worker + step) % split_.workers);
    }
  }

  void multiply_shared(Worker& loops, int worker, Index round) const {
    for (Cursor cursor(split_, worker, round); cursor.next();) {
      const Piece& piece = cursor.piece();
      if (piece.partials == 0) {
        loops.whole_tiles({piece.tile, piece.tile + 1});
        continue;
      }
      loops.publish(piece);
      const Index chunks = piece.chunks.size();
      if (plan_.fold_at_once && chunks_left(piece.tile).fetch_sub(chunks) == chunks) {
        fold_rows(plan_, job_.problem, job_.data, job_.workspace, piece.tile, round,
                  {0, tiling_.grid.rows.largest()});
      }
    }
  }

  void drain_queue(Worker& loops, int owner) const {
    const Range tiles = split_.whole_tiles_of(owner);
    const std::atomic_ref next = counter(0, owner);
    // Tiny tiles are taken many at a time, so that the counter is rarely touched.
    const Index handful = std::max<Index>(tiles.size() / 64, 1);
    while (next.load(std::memory_order_relaxed) < tiles.end) {
      loops.whole_tiles(tiles.slice(next.fetch_add(handful, std::memory_order_relaxed), handful));
    }
  }

  /// A copy, since each line of the caller's stack that a worker follows is a wait.
  Job job_;
  const Plan& plan_;
  const Tiling& tiling_;
  const WorkSplit& split_;
  int workers_ = split_.workers;
};

/// Calls `use` with the aligned start of `given`, or of other memory if that is null.
void with_workspace(const Plan& plan, std::byte* given, const auto& use) {
  StackBuffer<stack_workspace_bytes> on_stack;
  std::optional<BorrowedWorkspace> borrowed;
  const Index bytes = plan.workspace.total;
  if (given == nullptr && bytes <= stack_workspace_bytes) given = on_stack.bytes.data();
  if (given == nullptr) given = borrowed.emplace(bytes).data();
  use(aligned_to_line(given));
}

}  // namespace

void run(std::span<const Plan* const> variants, const Problem& problem, const Pointers& data,
         Executor* executor, std::byte* workspace) {
  with_workspace(*variants.back(), workspace, [&](std::byte* start) {
    const Job job{*variants.front(), variants.subspan(1), problem, data, start};
    Driver(job, *variants.back()).run(executor);
  });
}

[[gnu::flatten]] void run_with_moves(const Plan& plan, const Problem& problem, const std::byte* a,
                                     const std::byte* b, std::byte* c, std::byte* workspace) {
  const Pointers data{a, b, c, nullptr, nullptr, 0};
  with_workspace(plan, workspace, [&](std::byte* start) {
    const Passes& passes = *plan.set->passes;
    const WorkspaceLayout& layout = plan.workspace;
    std::byte* const scratch = start + layout.start_of(0);
    const auto staged = [&](Role role, Index rows, Index columns, const Destination& target) {
      const Source source = source_of(problem, role, data);
      passes.decoder(source.encoding)({source.data, source.layout.row_stride,
                                       source.layout.column_stride, rows, columns, target});
      return target.rows.data;
    };
    if (plan.blocking.a == Supply::staged) {
      a = staged(Role::a, problem.m, problem.k,
                 passes.contiguous({scratch + layout.staged_a, layout.a.stride}));
    }
    if (plan.blocking.b == Supply::staged)
      b = staged(Role::b, problem.k, problem.n, layout.staging.floats_in(scratch, passes));
    const Rows sums{plan.is_direct ? data.c : scratch + layout.sums, plan.walk.out_stride};
    plan.cover.run(plan.walk, a, b, sums.data, &no_inputs);
    if (!plan.is_direct && !move_sums(passes, sums, data.c, problem.c, problem.m, problem.n))
      finish_block(passes, problem, data, {sums, plan.sums}, {0, problem.m}, {0, problem.n});
  });
}

[[gnu::flatten]] void run_alone(const Plan& plan, const Problem& problem, const Pointers& data,
                                std::byte* workspace) {
  with_workspace(plan, workspace, [&](std::byte* start) {
    BlockLoop loop(plan, problem, data, start, 0);
    for (Index item = 0; item < problem.batch; ++item)
      loop.one_block({item, {0, problem.m}, {0, problem.n}});
  });
}

}  // namespace tilemul::cpu
