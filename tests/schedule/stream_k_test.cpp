// The scheduler covers every unit once, evenly, in pieces that can be folded in the fixed order.
#include "schedule/stream_k.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <algorithm>
#include <vector>

#include "schedule/tile_grid.hpp"

namespace tilemul {
namespace {

// 10 chunks on 3 workers: the second starts inside a span of 4, and so publishes chunk 3 alone.
constexpr WorkSplit example = stream_k(data_parallel(1, 10, 3, 4, true), false);
static_assert(partials_of(example, 0, 0) == 1 && partials_of(example, 1, 0) == 2);

Index up_to(Index most) { return *rc::gen::resize(100, rc::gen::inRange<Index>(1, most + 1)); }

WorkSplit any_split() {
  const auto workers = static_cast<int>(up_to(up_to(132)));
  WorkSplit split = data_parallel(up_to(up_to(300)), up_to(up_to(200)), workers,
                                  *rc::gen::element<Index>(1, 4, 64), up_to(2) == 1);
  const Index kind = up_to(4);
  if (kind <= 2) split = stream_k(split, kind == 1);
  if (kind == 3) split = split_k(split);
  if (up_to(3) == 1) split.round_chunks = std::min(split.chunks, up_to(3) * split.span);
  return split;
}

TEST(StreamK, EveryUnitIsComputedOnce) {
  EXPECT_TRUE(rc::check([] {
    const WorkSplit split = any_split();
    std::vector<Index> visits(split.tiles * split.chunks);
    const auto visit = [&](Index tile, Range chunks) {
      for (Index chunk = chunks.begin; chunk < chunks.end; ++chunk)
        ++visits.at((tile * split.chunks) + chunk);
    };
    for (int worker = 0; worker < split.workers; ++worker) {
      const Range whole = split.whole_tiles_of(worker);
      for (Index tile = whole.begin; tile < whole.end; ++tile) visit(tile, {0, split.chunks});
      for (Index round = 0; round < split.rounds(); ++round) {
        for (Cursor cursor(split, worker, round); cursor.next();)
          visit(cursor.piece().tile, cursor.piece().chunks);
      }
    }
    RC_ASSERT(std::ranges::count(visits, 1) == std::ssize(visits));
  }));
}

TEST(StreamK, SharersAreBalancedWithinOneUnit) {
  EXPECT_TRUE(rc::check([] {
    const WorkSplit split = any_split();
    RC_PRE(split.sharers > 0);
    RC_ASSERT(split.whole_tiles % split.workers == 0);
    for (Index round = 0; round < split.rounds(); ++round) {
      std::vector<Index> units(split.sharers);
      for (int worker = 0; worker < split.sharers; ++worker) {
        for (Cursor cursor(split, worker, round); cursor.next();)
          units[worker] += cursor.piece().chunks.size();
      }
      RC_ASSERT(std::ranges::max(units) - std::ranges::min(units) <= 1);
    }
  }));
}

void check_pieces(const WorkSplit& split, Index tile, Index round) {
  Index next = split.chunks_in(round).begin;
  for_each_piece(split, tile, round, [&](int worker, const Piece& piece) {
    RC_ASSERT(piece.chunks.begin == next);
    next = piece.chunks.end;
    RC_ASSERT(piece.slot + piece.partials <= partials_of(split, worker, round));
    RC_ASSERT((piece.partials == 0) == (piece.chunks.size() == split.chunks));
    if (piece.partials == 0) return;
    RC_ASSERT(piece.chunks.begin / split.span == (piece.chunks.end - 1) / split.span);
    const bool alone = split.ordered && piece.chunks.begin % split.span != 0;
    RC_ASSERT(piece.partials == (alone ? piece.chunks.size() : 1));
  });
  RC_ASSERT(next == split.chunks_in(round).end);
}

TEST(StreamK, PiecesOfATileComeInOrderAndRespectSpans) {
  EXPECT_TRUE(rc::check([] {
    const WorkSplit split = any_split();
    for (Index tile = split.whole_tiles; tile < split.tiles; ++tile) {
      for (Index round = 0; round < split.rounds(); ++round) check_pieces(split, tile, round);
    }
  }));
}

TEST(StreamK, SplitKSlicesStayInOneTile) {
  const WorkSplit split = split_k(data_parallel(36, 17, 32, 64, false));
  EXPECT_EQ(split.whole_tiles, 32);
  for (Index tile = 32; tile < 36; ++tile) EXPECT_EQ(split.sharers_of(tile, 0).size(), 8);
  for (int worker = 0; worker < 32; ++worker) EXPECT_EQ(partials_of(split, worker, 0), 1);
}

TEST(StreamK, AFullWaveLeavesAtMostTwoSharersPerTile) {
  const WorkSplit split = stream_k(data_parallel(67, 50, 32, 64, false), true);
  EXPECT_EQ(split.whole_tiles, 32);
  for (Index tile = 32; tile < 67; ++tile) EXPECT_LE(split.sharers_of(tile, 0).size(), 2);
}

TEST(TileGrid, CoversEveryElementOnce) {
  EXPECT_TRUE(rc::check([] {
    const auto any_cut = [] {
      AxisCut cut{up_to(60), up_to(8)};
      cut.parts = up_to(cut.granules());
      return cut;
    };
    const TileGrid grid{up_to(3), any_cut(), any_cut(), up_to(5)};
    std::vector<Index> visits(grid.batch * grid.rows.size * grid.columns.size);
    for (Index number = 0; number < grid.count(); ++number) {
      const Tile tile = grid.tile(number);
      RC_ASSERT(!tile.rows.empty() && tile.rows.size() <= grid.rows.largest());
      RC_ASSERT(!tile.columns.empty() && tile.columns.size() <= grid.columns.largest());
      for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
        for (Index column = tile.columns.begin; column < tile.columns.end; ++column) {
          ++visits.at((((tile.item * grid.rows.size) + row) * grid.columns.size) + column);
        }
      }
    }
    RC_ASSERT(std::ranges::count(visits, 1) == std::ssize(visits));
  }));
}

}  // namespace
}  // namespace tilemul
