// From a problem's description to the arrays of one block.
#include "opencl/task.hpp"

#include <numeric>

#include "backend/tensors.hpp"

namespace tilemul::opencl {
namespace {

static_assert(std::size_t{most_steps} == max_post_ops && int{most_batch_axes} == max_batch_rank &&
              Index{panel_lines} == panel_width && Index{most_chain_depth} == chunk_depth);

class TaskMaker {
 public:
  TaskMaker(const Problem& problem, const Arithmetic& arithmetic, const BoundTensors& tensors,
            const ProductBlock& block, Placer& placer)
      : problem_(problem),
        arithmetic_(arithmetic),
        tensors_(tensors),
        block_(block),
        placer_(placer) {}

  TaskOperand operand(const Lines& own, const Lines& other) {
    const Range lines = own.role == Role::a ? block_.rows : block_.columns;
    const auto along_k = [&](const Elements& elements, bool is_used, double if_unused) {
      if (!is_used || problem_.k == 0) return constant(if_unused, false);
      return placer_.input({elements, block_.batch_rank, block_.items, lines, block_.depth});
    };
    Batch distinct = own.distinct;
    for (int axis = 0; axis < distinct.rank; ++axis)
      distinct.sizes[axis] = std::min(distinct.sizes[axis], block_.items[axis].size());
    return {.role = own.role,
            .lines = lines.size(),
            .distinct = distinct,
            .codes = along_k(codes_of(own, tensors_), true, 0),
            .zero_point = along_k(attribute_of(problem_, own, &Scaling::zero_point, tensors_),
                                  !arithmetic_.compensates(), 0),
            .scale = along_k(attribute_of(problem_, own, &Scaling::scale, tensors_),
                             own.scaling->scale_varies && !arithmetic_.sums_blocks, 1),
            .block_scale = along_k(attribute_of(problem_, own, &Scaling::scale, tensors_),
                                   arithmetic_.sums_blocks, 1),
            .group = own.scaling->group(),
            .period = std::gcd(std::gcd(own.scaling->group(),
                                        arithmetic_.sums_blocks ? other.scaling->group() : 0),
                               arithmetic_.chain_depth),
            .rounds_to_tf32 = problem_.precision == Precision::tf32 && own.matrix.type == Type::f32,
            .needs_line_sums =
                arithmetic_.compensates() && other.scaling->zero_point && problem_.k > 0};
  }

  void describe(FinishJob& job, const Epilogue& epilogue, const std::byte* carry) {
    job.k = block_.depth.size();
    job.continues = int{block_.depth.begin > 0};
    job.is_continued = int{block_.depth.end < problem_.k};
    job.is_exact = int{epilogue.is_exact};
    job.saturates = int{epilogue.saturate};
    job.stays_exact = int{epilogue.stays_exact};
    job.bias_joins_sum = int{epilogue.bias_joins_sum};
    job.old_c_joins_sum = int{epilogue.old_c_joins_sum};
    job.alpha = constant(epilogue.alpha, true);
    job.beta = constant(epilogue.beta, epilogue.beta != 0);
    for_each_array(job, [](Array& array) { array = constant(0, false); });
    if (job.continues != 0 || job.is_continued != 0) job.carry = carry_at(carry);
    for (int side = 0; side < 2; ++side) job.zero_points[side] = over_c(epilogue.zero_points[side]);
    if (job.is_continued != 0) return;

    job.c = placer_.output(window_of(epilogue.c), reads_old_c(problem_));
    job.bias = over_c(epilogue.bias);
    for (int side = 0; side < 2; ++side) {
      job.scales[side] = over_c(epilogue.scales[side]);
      job.global_scales[side] = over_c(epilogue.global_scales[side]);
    }
    job.out_scale = over_c(epilogue.out_scale);
    job.out_zero_point = over_c(epilogue.out_zero_point);
    for (const EpilogueStep& step : std::span(epilogue.steps).first(epilogue.step_count)) {
      const auto argument = [&](int tensor, double value) {
        return tensor < 0 ? constant(value, true) : over_c(epilogue.tensors[tensor]);
      };
      Array y = argument(step.operand, step.number);
      if (step.op == Op::sum) {
        y = job.c;
        y.type = static_cast<int>(step.old_type);
      }
      job.steps[job.step_count++] = {static_cast<int>(step.op), 0, y,
                                     argument(step.condition, step.alpha),
                                     constant(step.beta, true)};
    }
  }

  /// `c` is turned as `epilogue` is.
  [[nodiscard]] bool may_be_direct(const Epilogue& epilogue, const Array& c, Index rows) const {
    const Type type = epilogue.c.type;
    const bool has_store = arithmetic_.is_exact || type == arithmetic_.real_type ||
                           (arithmetic_.real_type == Type::f32 && type != Type::f64);
    return problem_.k > 0 && problem_.k <= arithmetic_.span_depth && has_store &&
           only_scales_and_adds_a_row(epilogue, rows) && is_contiguous(c.columns, c.bits) &&
           c.rows.shift == 0 && c.rows.outer % (c.bits / 4) == 0 &&
           placer_.is_aligned(c, c.bits / 8);
  }

 private:
  [[nodiscard]] Window window_of(const Elements& elements) const {
    return {elements, block_.batch_rank, block_.items, block_.rows, block_.columns};
  }

  Array over_c(const Elements& elements) { return placer_.input(window_of(elements)); }

  /// An exact total is an i64, which is moved as the bits of an f64.
  Array carry_at(const std::byte* carry) {
    const Type type = arithmetic_.is_exact ? Type::f64 : arithmetic_.real_type;
    const Index pitch = block_.columns.size() * size_of(type);
    const Batch batch = batch_in(block_.items, block_.batch_rank);
    const ProductBlock all = whole_block(batch, block_.rows.size(), block_.columns.size(), 0);
    const Elements totals = elements_of({type, Layout::strided, pitch, size_of(type)}, carry,
                                        contiguous_strides(batch, all.rows.size() * pitch));
    return placer_.input({totals, all.batch_rank, all.items, all.rows, all.columns});
  }

  const Problem& problem_;
  const Arithmetic& arithmetic_;
  const BoundTensors& tensors_;
  const ProductBlock& block_;
  Placer& placer_;
};

}  // namespace

void Task::exchange_operands() {
  std::swap(operands[0], operands[1]);
  std::swap(may_be_direct[0], may_be_direct[1]);
  for_each_array(finish, [](Array& array) { array = transposed(array); });
  for (Array* pair : {finish.scales, finish.global_scales, finish.zero_points})
    std::swap(pair[0], pair[1]);
}

std::unique_ptr<Task> task_for(const Problem& problem, const Arithmetic& arithmetic,
                               const BoundTensors& tensors, const ProductBlock& block,
                               const std::byte* carry, Placer& placer) {
  const Lines a(problem, Role::a);
  const Lines b(problem, Role::b);
  TaskMaker maker(problem, arithmetic, tensors, block, placer);
  auto made = std::make_unique<Task>();
  Task& task = *made;
  task.batch = batch_in(block.items, block.batch_rank);
  task.k = block.depth.size();
  task.k_origin = block.depth.begin;
  task.operands = {maker.operand(a, b), maker.operand(b, a)};
  Epilogue epilogue;
  describe_epilogue(epilogue, problem, a, b, {arithmetic.compensates(), arithmetic.sums_blocks},
                    tensors);
  maker.describe(task.finish, epilogue, carry);
  task.may_be_direct[0] = maker.may_be_direct(epilogue, task.finish.c, block.rows.size());
  describe_epilogue(epilogue, problem, b, a, {arithmetic.compensates(), arithmetic.sums_blocks},
                    tensors);
  task.may_be_direct[1] =
      maker.may_be_direct(epilogue, transposed(task.finish.c), block.columns.size());
  return made;
}

}  // namespace tilemul::opencl
