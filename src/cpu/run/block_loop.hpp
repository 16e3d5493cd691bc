// One worker's loops over a tile: spans, blocks of B, and strips of A. For each block it stages,
// prefetches, multiplies and finishes.
#pragma once

#include <algorithm>
#include <cstring>

#include "cpu/finish/in_kernel.hpp"
#include "cpu/plan/plan.hpp"
#include "cpu/stage/stager.hpp"

namespace tilemul::cpu {

class BlockLoop {
 public:
  /// `workspace` is the aligned start of the whole workspace.
  BlockLoop(const Plan& plan, const Problem& problem, const Pointers& data, std::byte* workspace,
            int worker)
      : plan_(plan),
        problem_(problem),
        passes_(*plan.set->passes),
        blocking_(plan.blocking),
        layout_(plan.workspace),
        workspace_(workspace),
        scratch_(workspace + layout_.start_of(worker)),
        data_(data),
        item_(data),
        walk_(plan.walk),
        stager_(problem, passes_, *blocking_.kernel, layout_.staging, scratch_),
        finish_(problem, passes_, scratch_ + layout_.finish, layout_.finish_bytes) {
    stager_.segments.row_terms = layout_.a.terms;
    stager_.segments.term_bytes = layout_.a.term_bytes;
  }

  /// `whole_tile`, for a plan that `is_one_block`.
  [[gnu::always_inline]] void one_block(const Tile& whole) {
    tile_ = whole;
    item_ = problem_.item(data_, tile_.item);
    if (plan_.is_direct) finish_.start_tile(item_, tile_.rows, tile_.columns);
    const Block block{{0, problem_.k}, tile_.columns, 0};
    multiply_block<true>(block, block,
                         {{}, {}, {scratch_ + layout_.sums, layout_.block_sums_stride}, true});
  }

  /// Computes a tile over all of K and writes it to C.
  void whole_tile(const Tile& whole) {
    if (plan_.is_one_block) {
      one_block(whole);
      return;
    }
    tile_ = whole;
    item_ = problem_.item(data_, tile_.item);
    const Range all{0, problem_.k};
    const Index span_depth = span_depth_of(problem_);
    if (problem_.k <= span_depth) {
      if (plan_.is_direct) finish_.start_tile(item_, tile_.rows, tile_.columns);
      sum(all, {});
      return;
    }
    const Rows span{scratch_ + layout_.span_sums, layout_.sums_stride};
    const Sums total{{scratch_ + layout_.sums, layout_.totals_stride}, type_of_totals(problem_)};
    Index k = 0;
    if (total.type == type_of_sums(problem_)) {
      sum(all.slice(0, span_depth), total.rows);
      k = span_depth;
    } else {
      std::memset(total.rows.data, 0,
                  static_cast<std::size_t>(tile_.rows.size() * total.rows.stride));
    }
    for (; k < all.end; k += span_depth) {
      sum(all.slice(k, span_depth), span);
      adder_into(passes_, problem_, total.type)(total.rows.data, tile_.rows.size() * span.stride,
                                                span.data, 1, 0);
    }
    finish_block(passes_, problem_, item_, total, tile_.rows, tile_.columns);
  }

  /// Computes a piece of a shared tile into this worker's slots.
  void publish(const Tile& shared, const Piece& piece) {
    tile_ = shared;
    item_ = problem_.item(data_, tile_.item);
    const Index depth = piece.chunks.size() / piece.partials * chunk_depth;
    for (Index index = 0; index < piece.partials; ++index) {
      const Index k = (piece.chunks.begin * chunk_depth) + (index * depth);
      std::byte* const slot =
          scratch_ + layout_.partials + ((piece.slot + index) * layout_.slot_bytes);
      sum(Range{0, problem_.k}.slice(k, depth), {slot, layout_.sums_stride});
    }
  }

  /// Packs these rows of one block of the shared A.
  void stage_shared_a(Range rows, Index number) {
    const Block block = block_at({0, problem_.k}, number, 0);
    stager_.start_depth(block.depth);
    stager_.stage_a(data_, rows, packed_a(rows.begin, block));
  }

 private:
  /// This many rows of floats take about twice as long as fetching a block of B from memory does.
  static constexpr Index b_prefetch_rows = 48;

  /// One block of B. Blocks start at multiples of their depth, which `number` counts.
  struct Block {
    Range depth;
    Range columns;
    Index number;
  };

  /// Where one block's sums come from and go, from the tile's first row.
  struct Buffers {
    Rows chains;
    Rows addend;
    Rows out;
    /// Whether they are complete, and go on through the epilogue to C.
    bool finishes;
  };

  /// Sums `depth`, which lies within one span, into `target`, or into C if that is null.
  void sum(Range depth, Rows target) {
    first_block_ = depth.begin == 0 ? 0 : depth.begin / blocking_.depth;
    for (Block block = block_at(depth, first_block_, tile_.columns.begin);;) {
      Block next = block_after(block, depth);
      const bool is_last = block.depth.end == depth.end && block.columns.end == tile_.columns.end;
      // What follows is most likely this worker's next piece or tile, and so is worth prefetching.
      if (is_last && depth.end < problem_.k) {
        next = block_at({depth.end, problem_.k}, depth.end / blocking_.depth, tile_.columns.begin);
      } else if (is_last && (blocking_.prefetch_b || blocking_.fetches_later_rows) &&
                 tile_.columns.end < problem_.n) {
        next = {block_at(depth, first_block_, 0).depth,
                Range{0, problem_.n}.slice(tile_.columns.end, block.columns.size()), first_block_};
      }
      multiply_block<false>(block, next, buffers_of(block, depth, target));
      if (is_last) return;
      block = next;
    }
  }

  [[nodiscard]] Block block_at(Range depth, Index number, Index column) const {
    const Index first = number * blocking_.depth;
    return {{std::max(first, depth.begin), std::min(first + blocking_.depth, depth.end)},
            tile_.columns.slice(column, blocking_.columns),
            number};
  }

  [[nodiscard]] Index offset_of(const Block& block) const {
    return problem_.b.offset(block.depth.begin, block.columns.begin);
  }

  /// The block after `block`; its depth is empty if there is none.
  [[nodiscard]] Block block_after(const Block& block, Range depth) const {
    const bool more_columns = block.columns.end < tile_.columns.end;
    if (!blocking_.depth_first) {
      return more_columns ? block_at(depth, block.number, block.columns.end)
                          : block_at(depth, block.number + 1, tile_.columns.begin);
    }
    return block.depth.end == depth.end && more_columns
               ? block_at(depth, first_block_, block.columns.end)
               : block_at(depth, block.number + 1, block.columns.begin);
  }

  [[nodiscard]] Buffers buffers_of(const Block& block, Range depth, Rows target) const {
    const Index column = block.columns.begin - tile_.columns.begin;
    const Index column_bytes = column * passes_.element();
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

  /// The rows that pass over a block together, from `row` on.
  [[nodiscard]] Range strip_at(Index row) const {
    if (tile_.rows.end - row <= blocking_.rows) return {row, tile_.rows.end};
    // A last strip with too few sums to hide the FMA's latency takes rows from the one before.
    const Index fewest = std::min<Index>(blocking_.kernel->height(), max_tile_rows) * 2 / 3;
    const Index beyond = tile_.rows.end - row - blocking_.rows;
    const Index given = beyond < fewest && blocking_.rows > fewest ? fewest - beyond : 0;
    return tile_.rows.slice(row, blocking_.rows - given);
  }

  /// With `One`, a tile is a single block, and a tiny product is spared all else.
  template <bool One>
  [[gnu::always_inline]] void multiply_block(const Block& block, const Block& next,
                                             const Buffers& buffers) {
    stager_.start_depth(block.depth);
    walk_.depth = block.depth.size();
    if (!One && plan_.shares_fetching) walk_.b_ahead = offset_of(next) - offset_of(block);
    const Index first_row =
        !One && blocking_.copying != nullptr ? copy_on_the_way(block, buffers) : tile_.rows.begin;
    const std::byte* const b =
        first_row > tile_.rows.begin ? stager_.staged_floats().rows.data : supply_b(block);
    BlockInputs inputs{.segments = &stager_.segments};
    for (Range rows = strip_at(first_row); !rows.empty(); rows = strip_at(rows.end)) {
      const Cover& patches = cover(rows.size(), block.columns.size());
      if (!One && walk_.is_prefetched) {
        prefetch(rows, block, next, patches.tiles());
        inputs.prefetcher = prefetcher_.done() ? nullptr : &prefetcher_;
      }
      if (!One && blocking_.fetches_later_rows) inputs.later = later_rows(rows, next);
      multiply_strip<One>(rows, block, buffers, patches, walk_, b, inputs);
    }
  }

  template <bool One>
  [[gnu::always_inline]] void multiply_strip(Range rows, const Block& block, const Buffers& buffers,
                                             const Cover& cover, Walk& walk, const std::byte* b,
                                             BlockInputs& inputs) {
    const Index row = rows.begin - tile_.rows.begin;
    const std::byte* const a = supply_a<One>(rows, block);
    inputs.chains = buffers.chains.at(row, 0);
    inputs.addend = buffers.addend.at(row, 0);
    // Sums that live for one block only reuse the same few lines for every strip.
    Rows out =
        buffers.out.at(One || (buffers.finishes && problem_.k <= blocking_.depth) ? 0 : row, 0);
    const bool is_direct = buffers.finishes && plan_.is_direct;
    walk.out_element = is_direct ? plan_.walk.out_element : passes_.element();
    if (is_direct) {
      out = Rows{item_.c, problem_.c.row_stride}.at(rows.begin,
                                                    block.columns.begin * walk.out_element);
      if (plan_.reclaims_borders && block.columns.begin == tile_.columns.begin) reclaim_after(rows);
      inputs.finish = finish_.at(row, block.columns.begin - tile_.columns.begin);
    }
    walk.out_stride = out.stride;
    cover.run(walk, a, b, out.data, &inputs);
    if (buffers.finishes && !is_direct)
      finish_block(passes_, problem_, item_, {out, plan_.sums}, rows, block.columns);
  }

  /// The prefetches of the worker to the left run on into the first lines of each row of the tile.
  [[gnu::noinline]] void reclaim_after(Range rows) const {
    const Index first = rows.begin == tile_.rows.begin ? rows.begin : rows.end;
    const Index bytes = std::min(8 * cache_line, tile_.columns.size() * problem_.c.column_stride);
    for (Index row = first; row < strip_at(rows.end).end; ++row) {
      const std::byte* const start = item_.c + problem_.c.offset(row, tile_.columns.begin);
      for (Index at = 0; at < bytes; at += cache_line) prefetch_to_write(start, at);
    }
  }

  /// Multiplies the tile's first rows by B in place, and returns where the others start.
  Index copy_on_the_way(const Block& block, const Buffers& buffers) {
    const Kernel& kernel = *blocking_.copying;
    const Range rows = tile_.rows.slice(tile_.rows.begin, kernel.height());
    if (rows.size() < kernel.height() || block.columns.size() % plan_.set->main_columns() != 0)
      return rows.begin;
    const ColumnLayout columns = columns_in_place(problem_.b);
    Cover patches;
    patches.plan(kernel, passes_.lanes, kernel.vectors, rows.size(), block.columns.size(), columns);
    Walk walk = walk_;
    walk.b_depth_stride = problem_.b.row_stride;
    walk.b_panel_stride = columns.panel_stride;
    const Destination copy = stager_.staged_floats();
    BlockInputs inputs{.copy = &copy};
    multiply_strip<false>(rows, block, buffers, patches, walk, item_.b + offset_of(block), inputs);
    return rows.end;
  }

  [[nodiscard]] Rows packed_a(Index row, const Block& block) const {
    const PackedA& packed = layout_.a;
    std::byte* first = scratch_ + layout_.staged_a;
    Index skipped = 0;
    if (blocking_.a == Supply::shared) {
      first = workspace_ + layout_.shared_a + (block.number * packed.bytes);
      skipped = (block.depth.begin - (block.number * blocking_.depth)) * walk_.a_depth_stride;
    } else if (layout_.keeps_a) {
      row -= tile_.rows.begin;
      if (blocking_.depth_first) first += (block.number - first_block_) * packed.bytes;
    } else {
      row = 0;
    }
    return Rows{first, packed.stride}.at(row, skipped);
  }

  [[nodiscard]] bool has_packed_a(const Block& block) const {
    return blocking_.a == Supply::shared ||
           (layout_.keeps_a && block.columns.begin > tile_.columns.begin &&
            block.columns.begin < tile_.columns.end);
  }

  template <bool One>
  [[gnu::always_inline]] const std::byte* supply_a(Range rows, const Block& block) {
    if (blocking_.a == Supply::in_place)
      return item_.a + problem_.a.offset(rows.begin, block.depth.begin);
    const Rows packed =
        One ? Rows{scratch_ + layout_.staged_a, layout_.a.stride} : packed_a(rows.begin, block);
    if (One || !has_packed_a(block)) stager_.stage_a(item_, rows, packed);
    return packed.data;
  }

  [[gnu::always_inline]] const std::byte* supply_b(const Block& block) {
    if (blocking_.kernel->takes_words()) return stager_.stage_b(item_, block.columns);
    const std::byte* const source = item_.b + offset_of(block);
    if (blocking_.b == Supply::in_place) return source;
    // A batch may share its B, but the same codes may have other scales in the next product.
    const bool is_all = plan_.is_one_block && block.columns.size() == problem_.n &&
                        block.depth.size() == problem_.k &&
                        !needs_dequantizing(problem_.b_scaling());
    if (is_all && source == staged_from_) return stager_.staged_floats().rows.data;
    staged_from_ = is_all ? source : nullptr;
    return stager_.stage_b(item_, block.columns);
  }

  const Cover& cover(Index rows, Index columns) {
    if (plan_.cover.covers(rows, columns)) return plan_.cover;
    if (!cover_.covers(rows, columns))
      blocking_.cover(cover_, passes_.lanes, rows, columns, plan_.b_columns);
    return cover_;
  }

  /// Each of the last few strips takes one line of each tile's columns, but for a short one.
  [[nodiscard]] LaterRows later_rows(Range rows, const Block& next) const {
    const Index element = problem_.b.column_stride;
    const Index lines = ceil_div(plan_.set->main_columns() * element, cache_line);
    const Index strips = quick_quotient(tile_.rows.end - rows.begin + 1, blocking_.rows);
    if (strips > lines || strips == 0 || next.depth.empty()) return {};
    return {item_.b + offset_of(next) + (strips * cache_line) - 1, problem_.b.row_stride, element};
  }

  /// Aims the prefetcher at what follows these rows.
  void prefetch(Range rows, const Block& block, const Block& next, Index tiles) {
    const Kernel& kernel = *blocking_.kernel;
    auto& [a, b, period] = prefetcher_;
    period = blocking_.prefetch_period;
    const Index turns = tiles * std::max<Index>(quick_quotient(walk_.depth, period), 1);
    const bool wraps = rows.end == tile_.rows.end;
    const Block& user = wraps ? next : block;
    const bool is_first_use = user.columns.begin == tile_.columns.begin || blocking_.depth_first;
    if (blocking_.prefetch_a && walk_.a_ahead == 0 && !user.depth.empty() &&
        (is_first_use || tile_.rows.size() > blocking_.rows)) {
      const Range coming = strip_at(wraps ? tile_.rows.begin : rows.end);
      a.start(has_packed_a(user) ? Region{packed_a(coming.begin, user).data, 1,
                                          coming.size() * layout_.a.stride, 0}
                                 : region_of(source_of(item_.a, problem_.a), coming, user.depth),
              turns);
    }
    // B's next block is fetched as late as it can be, or the tile's other traffic would evict it.
    const Index left = tile_.rows.end - rows.begin;
    const Index lead = std::min(
        tile_.rows.size() - (blocking_.copying != nullptr ? kernel.height() : 0), b_prefetch_rows);
    if (!blocking_.prefetch_b || left < lead || left - rows.size() >= lead || next.depth.empty())
      return;
    const bool in_panels = kernel.takes_words() && problem_.b.layout == Layout::column_panels;
    const Range columns = plan_.shares_fetching ? Range{} : next.columns;
    b.start(region_of(source_of(item_.b, problem_.b), next.depth, columns),
            left == rows.size() ? turns : turns * ceil_div(left, blocking_.rows),
            in_panels && plan_.fetches_side_by_side);
    if (!kernel.is_scaled || !in_panels || !a.done()) return;
    if (const Blocks scales = blocks_of(problem_, problem_.b_scaling().scale, item_)) {
      const Range groups = blocks_touched(next.depth, scales.rows);
      a.start(region_of(scales.values, groups, blocks_touched(next.columns, scales.columns)), turns,
              true);
    }
  }

  const Plan& plan_;
  const Problem& problem_;
  const Passes& passes_;
  const Blocking& blocking_;
  const WorkspaceLayout& layout_;
  std::byte* workspace_;
  std::byte* scratch_;
  const Pointers& data_;
  Pointers item_;
  Tile tile_;
  /// The number of the first block that is being summed.
  Index first_block_ = 0;
  /// Where the block that is staged came from, if it can be used again.
  const std::byte* staged_from_ = nullptr;

  Walk walk_;
  Stager stager_;
  KernelFinish finish_;
  Prefetcher prefetcher_;
  Cover cover_;
};

}  // namespace tilemul::cpu
