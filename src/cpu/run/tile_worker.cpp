// One worker's tiles and pieces of tiles, cut into spans.
#include "cpu/run/tile_worker.hpp"

#include <cstring>

#include "cpu/finish/epilogue.hpp"

namespace tilemul::cpu {

TileWorker::TileWorker(const TiledPlan& plan, const Pointers& data, std::byte* workspace,
                       int worker)
    : plan_(plan),
      problem_(plan.problem),
      passes_(*plan.set.passes),
      blocking_(plan.blocking),
      layout_(plan.workspace),
      scratch_(workspace + layout_.first_worker + (worker * layout_.worker_stride)),
      item_(data),
      data_(data) {}

void TileWorker::whole_tile(const Tile& whole) {
  tile_ = whole;
  item_ = problem_.item(data_, tile_.item);
  const Range all{0, problem_.k};
  const Index span_depth = span_depth_of(problem_);
  if (problem_.k <= span_depth) {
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

void TileWorker::publish(const Tile& shared, const Piece& piece) {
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

void TileWorker::finish(Rows sums, Range rows, Range columns) const {
  finish_block(passes_, problem_, item_, {sums, type_of_sums(problem_)}, rows, columns);
}

}  // namespace tilemul::cpu
