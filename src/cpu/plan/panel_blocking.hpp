// Blocking and scratch memory for the panel kernels.
#pragma once

#include <optional>

#include "cpu/plan/blocking.hpp"

namespace tilemul::cpu {

/// Whether bf16 dot instructions compute it. Their roundings are their own, so that depends on the
/// types alone, except that `repeatable` spares a row or two the packing of the other operand.
inline bool takes_bf16_dots(const Problem& problem, const KernelSet& set, Determinism determinism) {
  return problem.a.type == Type::bf16 && problem.b.type == Type::bf16 &&
         determinism != Determinism::portable &&
         (determinism != Determinism::repeatable || std::min(problem.m, problem.n) > 2 ||
          problem.b.layout != Layout::strided) &&
         !needs_dequantizing(problem.a_scaling()) && !needs_dequantizing(problem.b_scaling()) &&
         set.panels->find(Type::bf16, AForm::bf16, false) != nullptr;
}

/// Whether every code of an integer A, less its zero point, fits i8.
inline bool a_fits_bytes(const Problem& problem) {
  return problem.a.type != Type::u8 && !problem.a_scaling().zero_point;
}

/// Whether B's words are put into a buffer. If many rows pass over a packed B, its panels are
/// copied too, since they may lie a power of two apart.
inline bool copies_words(const Problem& problem, const Blocking& blocking) {
  return problem.b.layout != Layout::column_panels ||
         (!blocking.streams_panels && blocking.panel_family->expand == nullptr);
}

/// Empty where the float kernels are faster; never for a product of integers.
std::optional<Blocking> choose_panel_blocking(const Problem& problem, const KernelSet& set,
                                              const Caches& caches, Determinism determinism);

/// The k between the borders of each operand's blocks at which segments end; zero for none.
struct SegmentCuts {
  Index a;
  Index b;
  bool at_chunks;

  explicit SegmentCuts(const Problem& problem)
      : a(problem.summation == Summation::scaled_blocks ? problem.a_scaling().group() : 0),
        b(problem.b_scaling().group()),
        at_chunks(problem.summation != Summation::exact) {}

  /// The most blocks of `size` that `depth` k can touch.
  static Index most_groups(Index depth, Index size) {
    return size == 0 ? 1 : std::min(depth, (depth / size) + 2);
  }
  [[nodiscard]] Index most_segments(Index depth) const {
    return std::min(depth, most_groups(depth, a) + most_groups(depth, b) + (depth / chunk_depth));
  }
};

/// A is decoded this many rows at a time, so that a transposed one is read in whole cache lines.
inline constexpr Index decoded_rows = 16;

/// Where a worker's buffers for one block lie, as offsets from the start of its scratch memory.
struct PanelBuffers {
  struct Buffer {
    Index offset;
    Index stride;

    [[nodiscard]] Rows in(std::byte* scratch) const { return {scratch + offset, stride}; }
  };

  /// B as it would be packed, and as a staged family reads it. Their rows are panels.
  Buffer words;
  Buffer expanded;
  Buffer b_scales;
  Buffer b_zero_points;
  /// Some rows of A as floats, with their scales and zero points, and all of the tile's rows as the
  /// kernels read them.
  Buffer decoded_a;
  Buffer a_scales;
  Buffer a_zero_points;
  Buffer a;
  Index segments;
  Index total = 0;

  PanelBuffers(const Problem& problem, const Blocking& blocking, Index tile_rows,
               Index tile_columns);
};

}  // namespace tilemul::cpu
