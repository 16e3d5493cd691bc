// What a tile kernel is given: matrices in memory, and its place in a grid of tiles.
#pragma once

#include <cstdint>
#include <string_view>

#include "tilemul/device.hpp"
#include "tilemul/executor.hpp"
#include "tilemul/tile/elements.hpp"

namespace tilemul::tile {

using Index = std::int64_t;

/// A tile's place in `sums += a * b`.
enum class Role : std::uint8_t { a, b, sums };

enum class Order : std::uint8_t { row_major, column_major };

/// It owns nothing. On CUDA it lies in global memory. It need not be aligned or padded.
template <class T>
struct Matrix {
  T* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Order order = Order::row_major;
  /// The elements from one row to the next, or from one column to the next if it is column-major.
  Index leading = order == Order::row_major ? columns : rows;

  [[nodiscard]] TILEMUL_ANYWHERE constexpr T* at(Index row, Index column) const {
    return data + (order == Order::row_major ? (row * leading) + column : (column * leading) + row);
  }

  /// Whether the block that starts there lies wholly inside.
  [[nodiscard]] TILEMUL_ANYWHERE constexpr bool holds(Index row, Index column, int height = 1,
                                                      int width = 1) const {
    return row >= 0 && column >= 0 && row <= rows - height && column <= columns - width;
  }

  [[nodiscard]] TILEMUL_ANYWHERE constexpr Matrix transposed() const {
    return {data, columns, rows, order == Order::row_major ? Order::column_major : Order::row_major,
            leading};
  }

  template <class Constant>
    requires(std::is_same_v<Constant, const T> && !std::is_const_v<T>)
  TILEMUL_ANYWHERE constexpr operator Matrix<Constant>() const {
    return {data, rows, columns, order, leading};
  }
};

/// The first element of the tile that one call of a kernel computes.
struct Position {
  Index row;
  Index column;
  /// Which matrix of the batch.
  Index item;
};

/// `batch` outputs of `rows` x `columns`, cut into tiles.
struct Grid {
  Index rows = 0;
  Index columns = 0;
  Index tile_rows = 16;
  Index tile_columns = 16;
  Index batch = 1;

  [[nodiscard]] TILEMUL_ANYWHERE constexpr Index tiles_down() const {
    return rows == 0 ? 0 : ((rows - 1) / tile_rows) + 1;
  }
  [[nodiscard]] TILEMUL_ANYWHERE constexpr Index tiles_across() const {
    return columns == 0 ? 0 : ((columns - 1) / tile_columns) + 1;
  }
  [[nodiscard]] TILEMUL_ANYWHERE constexpr Index tiles() const {
    return batch * tiles_down() * tiles_across();
  }

  /// Tiles are numbered down a band and then across it, so that neighbours share their operands.
  [[nodiscard]] TILEMUL_ANYWHERE constexpr Position position(Index number) const {
    constexpr Index band = 8;
    const Index in_item = number % (tiles_down() * tiles_across());
    const Index top = in_item / (band * tiles_across()) * band;
    const Index height = tiles_down() - top < band ? tiles_down() - top : band;
    const Index in_band = in_item - (top * tiles_across());
    return {(top + (in_band % height)) * tile_rows, in_band / height * tile_columns,
            number / (tiles_down() * tiles_across())};
  }
};

struct LaunchOptions {
  Device device = {};
  /// A `cudaStream_t`, or a `cl_command_queue`.
  void* stream = nullptr;
  /// How many tiles are computed side by side: the CPU's threads, the warps of a CUDA block, or
  /// the teams of an OpenCL work-group. Zero lets `launch` choose.
  int local_size = 0;
  /// Runs the CPU's share instead of threads that are started for this launch.
  Executor* executor = nullptr;
  /// For OpenCL, the text of the kernel's file. If it is empty, the file is read from where it was
  /// when the program was compiled.
  std::string_view source = {};
};

}  // namespace tilemul::tile
