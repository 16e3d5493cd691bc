// The CUDA kernels' walk of a schedule, which must be the scheduler's own.
#include "cuda/timetable.hpp"

#include <gtest/gtest.h>

#include <array>
#include <limits>
#include <random>
#include <tuple>
#include <vector>

namespace tilemul::cuda {
namespace {

TEST(Divisor, IsExactOnEitherSideOfAMultiple) {
  constexpr Index most = std::numeric_limits<Index>::max();
  std::mt19937_64 random(1);
  for (int round = 0; round < 100'000; ++round) {
    const auto any = [&] { return static_cast<Index>(random() >> (1 + (random() % 63))); };
    const Index divisor = std::max<Index>(any(), 1);
    const Index multiple = round_down(any(), divisor);
    for (const Index dividend : {multiple, std::max<Index>(multiple - 1, 0), most})
      ASSERT_EQ(dividend / Divisor(divisor), dividend / divisor) << dividend << " / " << divisor;
  }
}

TEST(Divisor, IsExactInThirtyOneBits) {
  constexpr int most = std::numeric_limits<int>::max();
  std::mt19937 random(1);
  for (int round = 0; round < 100'000; ++round) {
    const auto any = [&] { return static_cast<int>(random() >> (1 + (random() % 31))); };
    const int divisor = std::max(any(), 1);
    const int multiple = any() / divisor * divisor;
    for (const int dividend : {multiple, std::max(multiple - 1, 0), most}) {
      ASSERT_EQ(dividend / Divisor(divisor), dividend / divisor) << dividend << " / " << divisor;
      ASSERT_EQ(dividend % Divisor(divisor), dividend % divisor) << dividend << " % " << divisor;
    }
  }
}

auto fields(const Tile& tile) {
  return std::tuple(tile.item, tile.rows.begin, tile.rows.end, tile.columns.begin,
                    tile.columns.end);
}

TEST(Timetable, NumbersBillionsOfTiles) {
  for (const Index batch : {Index{1} << 22, Index{1} << 26, Index{1} << 40}) {
    const TileGrid grid{batch, {41, 4, 11}, {33, 8, 5}, 8};
    const Timetable timetable(grid, {});
    for (Index number = grid.count() - 200; number < grid.count(); ++number)
      ASSERT_EQ(fields(timetable.tile(number)), fields(grid.tile(number)));
  }
}

TEST(Timetable, NumbersTilesAsTheGridDoes) {
  for (Index rows = 1; rows < 80; rows += 3) {
    for (const Index columns : {1, 16, 40}) {
      const TileGrid grid{3, {rows, 4, ceil_div(rows, 4)}, {columns, 8, ceil_div(columns, 8)}, 8};
      const Timetable timetable(grid, {});
      for (Index number = 0; number < grid.count(); ++number)
        ASSERT_EQ(fields(timetable.tile(number)), fields(grid.tile(number)));
    }
  }
}

std::vector<std::array<Index, 5>> pieces_of(Cursor cursor) {
  std::vector<std::array<Index, 5>> pieces;
  while (cursor.next()) {
    const Piece& piece = cursor.piece();
    pieces.push_back(
        {piece.tile, piece.chunks.begin, piece.chunks.end, piece.partials, piece.slot});
  }
  return pieces;
}

TEST(Timetable, SharesUnitsAsTheSplitDoes) {
  for (Index tiles = 1; tiles < 30; ++tiles) {
    for (const Index chunks : {1, 2, 7, 150}) {
      const WorkSplit split = stream_k(data_parallel(tiles, chunks, 13, 64, false), false);
      const Timetable timetable({}, split);
      for (int worker = 0; worker < split.workers; ++worker)
        ASSERT_EQ(pieces_of(timetable.cursor(split, worker)), pieces_of({split, worker, 0}));
    }
  }
}

}  // namespace
}  // namespace tilemul::cuda
