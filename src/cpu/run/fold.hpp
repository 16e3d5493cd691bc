// The fold: adding up the partial sums of shared tiles in order of K. It works in place: a span is
// added up in its first slot, and the spans in the tile's first.
#pragma once

#include <algorithm>
#include <cstring>

#include "cpu/finish/epilogue.hpp"
#include "cpu/plan/plan.hpp"

namespace tilemul::cpu {

/// Folds one round's partial sums for `rows` (counted within the tile) of shared tile `number`,
/// and after the last round writes those rows of C.
inline void fold_rows(const Plan& plan, const Problem& problem, const Pointers& data,
                      std::byte* workspace, Index number, Index round, Range rows) {
  const WorkspaceLayout& layout = plan.workspace;
  const WorkSplit& split = plan.tiling.split;
  const Tile tile = plan.tiling.grid.tile(number);
  rows.end = std::min(rows.end, tile.rows.size());
  if (rows.empty()) return;
  const Index offset = rows.begin * layout.sums_stride;
  const Index bytes = rows.size() * layout.sums_stride;
  const Passes& passes = *plan.set->passes;
  const Type total_type = type_of_totals(problem);
  const Index widening = layout.totals_stride / layout.sums_stride;

  std::byte* total = nullptr;
  if (split.rounds() > 1 || widening > 1) {
    total = workspace + layout.carried +
            (widening * (((number - split.whole_tiles) * layout.slot_bytes) + offset));
    if (round == 0) std::memset(total, 0, static_cast<std::size_t>(widening * bytes));
  }
  std::byte* span = nullptr;
  const auto close_span = [&] {
    if (total == nullptr) {
      total = span;
    } else if (span != nullptr) {
      adder_into(passes, problem, total_type)(total, bytes, span, 1, 0);
    }
  };
  for_each_piece(split, number, round, [&](int worker, const Piece& piece) {
    if (piece.partials == 0) return;
    std::byte* const slot = workspace + layout.start_of(worker) + layout.partials +
                            (piece.slot * layout.slot_bytes) + offset;
    if (piece.chunks.begin % split.span == 0) {
      close_span();
      span = slot;
    } else {
      adder_into(passes, problem, type_of_sums(problem))(span, bytes, slot, piece.partials,
                                                         layout.slot_bytes);
    }
  });
  close_span();

  // A tile that fell to a single worker has no partial sums: that worker finished it.
  if (span == nullptr || round + 1 < split.rounds()) return;
  finish_block(passes, problem, problem.item(data, tile.item),
               {{total, layout.totals_stride}, total_type},
               {tile.rows.begin + rows.begin, tile.rows.begin + rows.end}, tile.columns);
}

}  // namespace tilemul::cpu
