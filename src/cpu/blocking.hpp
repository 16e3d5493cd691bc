// Blocking: which kernel runs a problem, which operands are staged, and in what size of block.
#pragma once

#include <cstdint>

#include "cpu/cover.hpp"
#include "cpu/kernel.hpp"
#include "cpu/machine.hpp"
#include "problem/problem.hpp"

namespace tilemul::cpu {

/// Where the kernels read an operand from.
enum class Supply : std::uint8_t {
  in_place,
  /// A worker's own buffer, filled one block at a time.
  staged,
  /// One decoded copy that all workers fill beforehand. Only for A.
  shared,
};

/// A worker computes a tile one block of B (depth x columns) at a time, and passes the tile's rows
/// over that block a few at a time.
struct Blocking {
  const Family* family;
  /// The width of the main register tile.
  Index vectors;
  Supply a;
  Supply b;
  Index rows;
  Index columns;
  /// A multiple of the chunk, or a divisor of it: unfinished chains are then parked in a buffer.
  Index depth;
  /// Whether a block of columns goes through all of K before the next one starts.
  bool depth_first;
  bool prefetch_a;
  bool prefetch_b;
  /// The largest tile worth having.
  Index tile_rows;
  Index tile_columns;
};

Blocking choose_blocking(const Problem& problem, const KernelSet& set, const Caches& caches,
                         Determinism determinism);

/// The blocking of a product that the kernels take whole, as it lies; its family is null if there
/// is none.
Blocking whole_in_place(const Problem& problem, const KernelSet& set, const Caches& caches);

/// B as the kernels see it when it is read in place.
ColumnLayout columns_in_place(const MatrixLayout& b);

}  // namespace tilemul::cpu
