// Blocking: which kernel runs a problem, which operands are staged, and in what size of block.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/kernels/kernel.hpp"
#include "cpu/machine/machine.hpp"
#include "cpu/plan/cover.hpp"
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
  /// One of these two is null.
  const Family* family;
  const PanelFamily* panel_family;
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
  /// For the panel kernels: whether all the rows pass over each panel as it comes from memory.
  bool streams_panels = false;
};

Blocking choose_blocking(const Problem& problem, const KernelSet& set, const Caches& caches,
                         Determinism determinism);

/// Whether an operand's elements need a zero point or a scale before they are multiplied.
inline bool needs_dequantizing(const Scaling& scaling) {
  return scaling.zero_point || scaling.scale_varies;
}

/// Whether the float kernels can read an operand as it lies, at two strides, without decoding it.
inline bool is_readable(const Problem& problem, Role role) {
  const Tensor& operand = role == Role::a ? problem.a : problem.b;
  return problem.k == 0 ||
         (operand.type == problem.accumulator && operand.layout == Layout::strided &&
          (problem.precision != Precision::tf32 || operand.type != Type::f32) &&
          !needs_dequantizing(role == Role::a ? problem.a_scaling() : problem.b_scaling()));
}

/// The family that reads B as it lies, in the contract's order; null if there is none.
const Family* family_in_place(const Problem& problem, const KernelSet& set);

/// The widest register tile that takes all the rows at once, or else the main one.
inline Index vectors_for(const Family& family, const KernelSet& set, Index rows, bool in_panels) {
  // A tile narrower than a panel would not advance through the panels by a constant step.
  const Index usual = std::max(set.tile_vectors, in_panels ? panel_width / set.lanes : 0);
  for (Index vectors = rows < set.tile_rows ? max_tile_vectors : 0; vectors > usual; --vectors) {
    if (family.height(vectors) >= rows && (!in_panels || vectors % usual == 0)) return vectors;
  }
  if (family.access != Access::columns) return family.height(usual) > 0 || in_panels ? usual : 1;
  return family.height(usual) >= rows ? usual : 1;
}

/// Whether B lies in panels of the kernels' width, as it also does in NZ if it has 16 bits.
inline bool is_in_panels(const MatrixLayout& b) {
  return b.layout == Layout::column_panels || (b.layout == Layout::nz && size_of(b.type) == 2);
}

/// B as the kernels see it when it is read in place.
inline ColumnLayout columns_in_place(const MatrixLayout& b) {
  if (b.layout == Layout::strided) return {b.column_stride, 0, panel_width * b.column_stride};
  const Index interleave = is_packed(b.layout) ? traits(b.type).interleave : 1;
  return {size_of(b.type) * interleave, panel_width, b.column_stride};
}

/// The walk over operands that are both read in place, straight into C.
inline void walk_in_place(const Problem& problem, Walk& walk) {
  const ColumnLayout columns = columns_in_place(problem.b);
  walk.depth = problem.k;
  walk.a_row_stride = problem.a.row_stride;
  walk.a_depth_stride = problem.a.column_stride;
  walk.b_depth_stride = problem.b.row_stride;
  walk.b_column_stride = columns.column_stride;
  walk.b_panel_stride = columns.panel_stride;
  walk.out_stride = problem.c.row_stride;
  walk.b_padded = columns.panel_columns != 0;
}

}  // namespace tilemul::cpu
