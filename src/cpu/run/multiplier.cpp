// One worker's loops over the blocks of a tile, for the float kernels.
#include "cpu/run/multiplier.hpp"

#include <algorithm>

#include "cpu/finish/epilogue.hpp"
#include "format/summation.hpp"

namespace tilemul::cpu {
namespace {

/// This many rows take about twice as long as fetching a block of B from memory does.
constexpr Index b_prefetch_rows = 48;

}  // namespace

Multiplier::Multiplier(const TiledPlan& plan, const Pointers& data, std::byte* workspace,
                       int worker)
    : TileWorker(plan, data, workspace, worker),
      shared_a_(workspace + layout_.shared_a),
      keeps_a_(keeps_staged_a(blocking_, plan_.tiling.grid)),
      stores_directly_(stores_directly(problem_)),
      b_columns_(columns_in_place(problem_.b)) {
  walk_in_place(problem_, walk_);
  const Index element = plan_.set.element();
  if (blocking_.a != Supply::in_place) {
    walk_.a_row_stride =
        blocking_.a == Supply::shared ? layout_.shared_a_stride : layout_.staged_a_stride;
    walk_.a_depth_stride = element;
  }
  if (blocking_.a == Supply::shared) {
    a_ = {source_of(shared_a_,
                    {problem_.accumulator, Layout::strided, layout_.shared_a_stride, element})};
  }
  if (blocking_.b == Supply::staged) {
    const Index panel_stride = layout_.staged_b_panel_stride;
    b_columns_ = {element, panel_stride == 0 ? 0 : plan_.set.tile_columns(), panel_stride};
    walk_.b_depth_stride = layout_.staged_b_row_stride;
    walk_.b_column_stride = element;
    walk_.b_panel_stride = panel_width * element;
    walk_.b_padded = true;
  }
}

void Multiplier::sum(Range depth, Rows target) {
  if (blocking_.a != Supply::shared) a_ = operand_of(problem_, Role::a, item_);
  b_ = operand_of(problem_, Role::b, item_);
  for (Block block = block_at(depth, depth.begin, tile_.columns.begin);;) {
    const Block next = block_after(block, depth);
    const bool last = next.depth.begin >= depth.end;
    // What follows in K is most likely this worker's next piece, and so is worth prefetching.
    multiply_block(block, last ? block_at({0, problem_.k}, depth.end, tile_.columns.begin) : next,
                   buffers_of(block, depth, target));
    if (last) return;
    block = next;
  }
}

Range Multiplier::strip_at(Index row) const {
  // A last strip with too few sums to hide the FMA's latency takes rows from the one before.
  const Index fewest = plan_.set.tile_rows * 2 / 3;
  const Index beyond = tile_.rows.end - row - blocking_.rows;
  const Index given =
      beyond > 0 && beyond < fewest && blocking_.rows > fewest ? fewest - beyond : 0;
  return tile_.rows.slice(row, blocking_.rows - given);
}

Multiplier::Block Multiplier::block_at(Range depth, Index k, Index column) const {
  return {depth.slice(k, blocking_.depth), tile_.columns.slice(column, blocking_.columns)};
}

Multiplier::Block Multiplier::block_after(const Block& block, Range depth) const {
  const bool more_columns = block.columns.end < tile_.columns.end;
  if (!blocking_.depth_first) {
    return more_columns ? block_at(depth, block.depth.begin, block.columns.end)
                        : block_at(depth, block.depth.end, tile_.columns.begin);
  }
  return block.depth.end == depth.end && more_columns
             ? block_at(depth, depth.begin, block.columns.end)
             : block_at(depth, block.depth.end, block.columns.begin);
}

Multiplier::Buffers Multiplier::buffers_of(const Block& block, Range depth, Rows target) const {
  const Index column = block.columns.begin - tile_.columns.begin;
  const Index column_bytes = column * plan_.set.element();
  const Index own_block =
      blocking_.depth_first || problem_.k <= blocking_.depth ? 0 : column / blocking_.columns;
  const Rows sums = target.data != nullptr
                        ? target.at(0, column_bytes)
                        : Rows{scratch_ + layout_.sums + (own_block * layout_.block_sums_bytes),
                               layout_.block_sums_stride};
  const Rows chains{scratch_ + layout_.chains + column_bytes, layout_.sums_stride};
  const bool last = block.depth.end == depth.end;
  const bool ends_chain = last || block.depth.end % chunk_depth == 0;
  return {.chains = block.depth.begin % chunk_depth == 0 ? Rows{} : chains,
          .addend = ends_chain && block.depth.begin >= depth.begin + chunk_depth ? sums : Rows{},
          .out = ends_chain ? sums : chains,
          .finishes = last && target.data == nullptr};
}

void Multiplier::multiply_block(const Block& block, const Block& next, const Buffers& buffers) {
  const std::byte* const b = supply_b(block);
  walk_.depth = block.depth.size();
  for (Range rows = strip_at(tile_.rows.begin); !rows.empty(); rows = strip_at(rows.end)) {
    const Index row = rows.begin;
    const auto from_row = [&](Rows buffer) { return buffer.at(row - tile_.rows.begin, 0); };
    const std::byte* const a = supply_a(rows, block);
    cover(rows.size(), block.columns.size());
    Extras extras{from_row(buffers.chains), from_row(buffers.addend), nullptr,
                  prefetch(rows, block, next)};

    // Sums that live for one block only reuse the same few lines for every strip.
    Rows out =
        buffers.finishes && problem_.k <= blocking_.depth ? buffers.out : from_row(buffers.out);
    Finish steps;
    if (buffers.finishes && stores_directly_) {
      out = {item_.c + problem_.c.offset(row, block.columns.begin), problem_.c.row_stride};
      steps = direct_finish(problem_, item_, row, block.columns.begin);
      extras.finish = &steps;
    }
    walk_.out_stride = out.stride;
    cover_.run(walk_, a, b, out.data, &extras);
    if (buffers.finishes && !stores_directly_) {
      finish(out, rows, block.columns);
    }
  }
}

Prefetcher* Multiplier::prefetch(Range rows, const Block& block, const Block& next) {
  if (!blocking_.prefetch_a && !blocking_.prefetch_b) return nullptr;
  const Index turns = cover_.tiles() * std::max<Index>(walk_.depth / prefetch_period, 1);
  if (blocking_.prefetch_a) prefetch_a(rows, block, next, turns);
  // B's next block is fetched as late as it can be, or the tile's other traffic would evict it.
  const Index lead = std::min(tile_.rows.size(), b_prefetch_rows);
  const Index left = tile_.rows.end - rows.begin;
  if (blocking_.prefetch_b && left >= lead && left - rows.size() < lead && !next.depth.empty()) {
    prefetcher_.b.start(region_of(b_, next.depth, next.columns),
                        turns * ceil_div(left, blocking_.rows));
  }
  return &prefetcher_;
}

const std::byte* Multiplier::supply_a(Range rows, const Block& block) {
  if (blocking_.a != Supply::staged) return a_.at(rows.begin, block.depth.begin);
  const Rows buffer = Rows{scratch_ + layout_.staged_a, layout_.staged_a_stride}.at(
      keeps_a_ ? rows.begin - tile_.rows.begin : 0, 0);
  if (!keeps_a_ || block.columns.begin == tile_.columns.begin) {
    stage_rows(passes_, a_, rows, block.depth, buffer);
  }
  return buffer.data;
}

const std::byte* Multiplier::supply_b(const Block& block) {
  if (blocking_.b == Supply::in_place) return b_.at(block.depth.begin, block.columns.begin);
  const Rows rows{scratch_, layout_.staged_b_row_stride};
  const Index panel_stride = layout_.staged_b_panel_stride;
  stage(passes_, b_, block.depth, block.columns,
        panel_stride == 0 ? passes_.contiguous(rows) : Destination{rows, panel_stride});
  return scratch_;
}

void Multiplier::prefetch_a(Range rows, const Block& block, const Block& next, Index turns) {
  const bool wraps = rows.end == tile_.rows.end;
  const Block& user = wraps ? next : block;
  const Range next_rows = strip_at(wraps ? tile_.rows.begin : rows.end);
  const bool first_use = user.columns.begin == tile_.columns.begin;
  if (user.depth.empty() || (!first_use && tile_.rows.size() <= blocking_.rows)) return;
  if (blocking_.a == Supply::staged && keeps_a_ && !first_use) {
    const Index stride = layout_.staged_a_stride;
    const std::byte* kept =
        scratch_ + layout_.staged_a + ((next_rows.begin - tile_.rows.begin) * stride);
    prefetcher_.a.start({kept, 1, next_rows.size() * stride, 0}, turns);
  } else {
    prefetcher_.a.start(region_of(a_, next_rows, user.depth), turns);
  }
}

void Multiplier::cover(Index rows, Index columns) {
  if (rows == covered_rows_ && columns == covered_columns_) return;
  cover_.plan(*blocking_.family, plan_.set.lanes, blocking_.vectors, rows, columns, b_columns_);
  covered_rows_ = rows;
  covered_columns_ = columns;
}

}  // namespace tilemul::cpu
