// A product's epilogue, as a GPU's kernels take it.
#pragma once

#include <array>

#include "backend/elements.hpp"
#include "tilemul/post_ops.hpp"

namespace tilemul {

/// The sums of an integer operand's lines.
struct LineSums {
  const Index* data;
  PerBatchAxis batch;
};

struct EpilogueStep {
  Op op;
  Type old_type;
  /// Indices into `Epilogue::tensors`; if negative, `number` and `alpha` stand in.
  int operand;
  int condition;
  double number;
  double alpha;
  double beta;
};

/// All of its tensors lie over C.
struct Epilogue {
  Elements c;
  double alpha;
  double beta;
  bool is_exact;
  /// These four are `Attributes`'s.
  bool saturate;
  bool stays_exact;
  bool bias_joins_sum;
  bool old_c_joins_sum;
  /// Whether the product's kernel may store C itself: see `only_scales_and_adds_a_row`.
  bool is_direct;
  int step_count;
  Elements bias;
  /// A's, then B's.
  std::array<Elements, 2> scales;
  std::array<Elements, 2> global_scales;
  std::array<Elements, 2> zero_points;
  std::array<LineSums, 2> line_sums;
  Elements out_scale;
  Elements out_zero_point;
  std::array<EpilogueStep, max_post_ops> steps;
  std::array<Elements, max_post_op_tensors> tensors;
};

}  // namespace tilemul
