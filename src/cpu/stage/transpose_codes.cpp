// Transposing codes of 8 and 16 bits. Only bits are moved.
#include "cpu/stage/pack.hpp"
#include "cpu/stage/word_moves.hpp"

namespace tilemul::cpu {
namespace moves {
namespace {

/// Zipping each vector with the one half the square away, once for each bit of a lane's number.
template <class Vector, std::size_t Side>
[[gnu::always_inline]] inline void transpose_square(std::array<Vector, Side>& square) {
#pragma GCC unroll 4
  for (std::size_t round = 1; round < Side; round *= 2) {
    const std::array<Vector, Side> before = square;
#pragma GCC unroll 8
    for (std::size_t index = 0; index < Side / 2; ++index) {
      square[2 * index] = zip_low(before[index], before[index + (Side / 2)]);
      square[(2 * index) + 1] = zip_high(before[index], before[index + (Side / 2)]);
    }
  }
}

template <class Vector>
[[gnu::flatten]] void transpose_squares(const std::byte* first, Index stride, Index rows,
                                        Index columns, Rows target) {
  constexpr Index bytes = sizeof(Vector{}[0]);
  constexpr Index side = run_bytes / bytes;
  const auto move = [&](Index row, Index height, Index column, Index width) {
    std::array<Vector, side> square;
    const std::byte* const source = first + (column * stride) + (row * bytes);
#pragma GCC unroll 16
    for (Index run = 0; run < side; ++run) {
      square[run] = Vector(
          run < width ? load_ahead(source + (run * stride), 16 * stride, height * bytes) : Bytes{});
    }
    transpose_square(square);
#pragma GCC unroll 16
    for (Index run = 0; run < side; ++run) {
      if (run < height) store(target.at(row + run, column * bytes).data, square[run]);
    }
  };
  // A few columns at a time, so that their cache lines last until all of them have been used.
  for (Index column = 0; column < columns; column += side) {
    Index row = 0;
    for (; column + side <= columns && row + side <= rows; row += side)
      move(row, side, column, side);
    for (; row < rows; row += side) move(row, std::min(side, rows - row), column, columns - column);
  }
}

}  // namespace
}  // namespace moves

void transpose_codes(const std::byte* first, const MatrixLayout& layout, Index rows, Index columns,
                     Rows target) {
  if (size_of(layout.type) == 1) {
    moves::transpose_squares<moves::Bytes>(first, layout.column_stride, rows, columns, target);
  } else {
    moves::transpose_squares<moves::Halves>(first, layout.column_stride, rows, columns, target);
  }
}

}  // namespace tilemul::cpu
