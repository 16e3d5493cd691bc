// One block of a product, with all its tensors in buffers.
#pragma once

#include <memory>

#include "backend/description.hpp"
#include "opencl/arithmetic.hpp"
#include "opencl/blocks.hpp"
#include "opencl/placer.hpp"

namespace tilemul::opencl {

/// All of its arrays are lines along K.
struct TaskOperand {
  Role role;
  Index lines;
  /// As in `Lines`.
  Batch distinct;
  Array codes;
  /// What is applied before the sum.
  Array zero_point;
  Array scale;
  /// What is applied to the sum of each block instead.
  Array block_scale;
  /// How many k share those; zero if all do.
  Index group;
  /// The main loop may stop at any multiple of this.
  Index period;
  bool rounds_to_tf32;
  bool needs_line_sums;

  [[nodiscard]] bool is_scaled() const { return zero_point.is_given != 0 || scale.is_given != 0; }
};

struct Task {
  Batch batch;
  Index k;
  /// The k of earlier blocks.
  Index k_origin;
  std::array<TaskOperand, 2> operands;
  /// All but the tiling and the line sums.
  FinishJob finish;
  /// Whether the product's kernel could store C itself, as it is and with the operands exchanged.
  std::array<bool, 2> may_be_direct;

  /// Becomes C' = B' A'.
  void exchange_operands();
};

/// `carry` is where the blocks of K keep their total, if there are several. A task is too large for
/// a small stack.
std::unique_ptr<Task> task_for(const Problem& problem, const Arithmetic& arithmetic,
                               const BoundTensors& tensors, const ProductBlock& block,
                               const std::byte* carry, Placer& placer);

template <class Visit>
void for_each_array(FinishJob& job, const Visit& visit) {
  for (Array* array : {&job.carry, &job.c, &job.bias, &job.out_scale, &job.out_zero_point})
    visit(*array);
  for (int side = 0; side < 2; ++side) {
    for (Array* pair : {job.scales, job.global_scales, job.zero_points, job.line_sums})
      visit(pair[side]);
  }
  for (FinishStep& step : std::span(job.steps, job.step_count)) {
    visit(step.y);
    visit(step.a);
  }
}

}  // namespace tilemul::opencl
