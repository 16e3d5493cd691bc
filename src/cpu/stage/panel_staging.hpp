// Getting one block's operands into the forms that a family of panel kernels reads.
#pragma once

#include "cpu/plan/panel_blocking.hpp"
#include "cpu/stage/dequantize.hpp"

namespace tilemul::cpu {

/// Each step fills in its own members of `job`.
class PanelStaging {
 public:
  PanelStaging(const Problem& problem, const Passes& passes, const Blocking& blocking,
               const PanelBuffers& buffers, std::byte* scratch, PanelJob& job);

  /// The segments, and A.
  void start_block(const Pointers& item, Range rows, Range depth);
  /// B, with its scales and zero points.
  void stage_columns(const Pointers& item, Range depth, Range columns);

 private:
  void cut_segments(Range depth);
  void stage_bf16(const Operand& a, Range rows, Range depth) const;
  void stage_integers(const Pointers& item, Operand a, Range rows, Range depth) const;
  /// The elements in their own type, in place if their rows are contiguous.
  [[nodiscard]] Rows rows_as(Type type, const Source& a, Range rows, Range depth) const;
  void copy_words(const Pointers& item, Range depth, Range columns, Rows words) const;
  void stage_b(const Pointers& item, Range depth, Range columns);
  void stage_parameters_of_b(const Pointers& item, Range depth, Range columns);

  const Problem& problem_;
  const Passes& passes_;
  const Blocking& blocking_;
  const PanelFamily& family_;
  SegmentCuts cuts_;
  PanelBuffers buffers_;
  std::byte* scratch_;
  PanelJob& job_;
};

}  // namespace tilemul::cpu
