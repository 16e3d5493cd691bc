// A matrix product as a tile kernel, for the CPU and for CUDA.
#pragma once

#include <tilemul/tile.hpp>

namespace example {

namespace tile = tilemul::tile;

struct TileMatmul {
  static constexpr int side = 16;

  tile::Matrix<const tilemul::Float16> a;
  tile::Matrix<const tilemul::Float16> b;
  tile::Matrix<float> c;

  TILEMUL_ANYWHERE void operator()(tile::Position at) const {
    auto sums = tile::zeros<float, side, side>();
    for (tile::Index k = 0; k < a.columns; k += side) {
      const auto left = tile::load<tile::Role::a, side, side>(a, at.row, k);
      const auto right = tile::load<tile::Role::b, side, side>(b, k, at.column);
      tile::mma(left, right, sums);
    }
    tile::store(c, at.row, at.column, sums);
  }

  void launch(const tile::LaunchOptions& options = {}) const {
    tile::launch({c.rows, c.columns, side, side}, *this, options);
  }
};

}  // namespace example
