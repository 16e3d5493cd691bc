// Where a problem's K is cut into segments, and which terms a kernel then needs.
#pragma once

#include <algorithm>

#include "cpu/kernels/kernel.hpp"
#include "cpu/stage/dequantize.hpp"

namespace tilemul::cpu {

/// Bytes cannot hold their zero point, nor a change of sign, so B's column sums take those out.
inline bool has_column_terms(const Problem& problem, const Kernel& kernel) {
  const bool changes_sign = (problem.a.type == Type::u8) != (kernel.a == AFormat::u8);
  return kernel.always_has_terms ||
         (traits_of(kernel.a).bytes == 1 && (changes_sign || problem.a_scaling().zero_point));
}

inline bool has_row_terms(const Problem& problem, const Kernel& kernel) {
  return traits_of(kernel.a).is_integer &&
         (kernel.is_scaled || kernel.b_offset != 0 || problem.b_scaling().zero_point ||
          has_column_terms(problem, kernel));
}

/// The k between the borders of each operand's groups; zero for none.
struct SegmentCuts {
  Index a;
  Index b;
  bool at_chunks;

  /// A float A has its scales applied before it is multiplied.
  explicit SegmentCuts(const Problem& problem)
      : a(problem.summation == Summation::floats ? 0 : problem.a_scaling().group()),
        b(problem.b_scaling().group()),
        at_chunks(problem.summation != Summation::exact) {}

  /// Whether a segment can start within a step.
  [[nodiscard]] bool is_ragged(Index step) const { return a % step != 0 || b % step != 0; }

  /// The most groups of `size` that `depth` k from the start of a chunk can touch.
  static Index most_groups(Index depth, Index size) {
    if (size == 0) return 1;
    return std::min(depth, chunk_depth % size == 0 ? ceil_div(depth, size) : (depth / size) + 2);
  }
  [[nodiscard]] Index most_segments(Index depth) const {
    const auto borders = [&](Index size) { return most_groups(depth, size) - 1; };
    const bool are_borders = b != 0 && chunk_depth % b == 0;
    const Index chunks = at_chunks && !are_borders ? (depth - 1) / chunk_depth : 0;
    return std::min(depth, 1 + borders(a) + (b == a ? 0 : borders(b)) + chunks);
  }
};

}  // namespace tilemul::cpu
