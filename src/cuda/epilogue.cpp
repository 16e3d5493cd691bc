// The epilogue's tensors, turned as the kernel sees C.
#include "cuda/epilogue.hpp"

#include <algorithm>

#include "cuda/tensors.hpp"

namespace tilemul::cuda {
namespace {

/// A side that does not vary along K, as one value for each row of C or for each column.
Elements over_output(Elements side, std::size_t operand) {
  side.columns = {};
  return operand == 0 ? side : transposed(side);
}

bool has_aligned_rows(const Elements& c, const Problem& problem, Index rows) {
  Index misalignment = reinterpret_cast<Index>(c.data) | (rows == 1 ? 0 : c.rows.outer / 2);
  for (int axis = 0; axis < problem.batch_rank; ++axis) misalignment |= c.batch[axis];
  return misalignment % piece_bytes == 0 && c.rows.shift == 0 && c.columns.is_contiguous(c.bits);
}

/// Scales that are numbers join alpha, rounded as the kernel would round them.
void fold_numbers_into_alpha(Epilogue& epilogue) {
  const auto is_tensor = [](const Elements& scale) { return scale.data != nullptr; };
  if (std::ranges::any_of(epilogue.scales, is_tensor) ||
      std::ranges::any_of(epilogue.global_scales, is_tensor))
    return;
  const auto factor = [&](std::size_t operand) {
    return static_cast<float>(epilogue.scales[operand].number) *
           static_cast<float>(epilogue.global_scales[operand].number);
  };
  epilogue.alpha = static_cast<float>(epilogue.alpha) * (factor(0) * factor(1));
  epilogue.scales = epilogue.global_scales = {number(1, false), number(1, false)};
}

bool is_direct(const Epilogue& epilogue, const Problem& problem, const Recipe& recipe) {
  const auto is_given = [](const Elements& tensor) { return tensor.is_given; };
  if (problem.k > span_depth || problem.beta != 0 || epilogue.step_count > 0 ||
      epilogue.out_scale.is_given || epilogue.out_zero_point.is_given ||
      std::ranges::any_of(epilogue.scales, is_given) ||
      std::ranges::any_of(epilogue.global_scales, is_given) ||
      !has_aligned_rows(epilogue.c, problem, recipe.operands[0].operand.lines)) {
    return false;
  }
  const Type type = problem.c.type;
  if (!epilogue.is_exact) {
    return is_wide_float(type) && type != Type::f64 &&
           (recipe.operands[0].operand.lines == 1 || epilogue.bias.rows.is_broadcast());
  }
  return epilogue.stays_exact && type == Type::i32 && !problem.has_bias &&
         std::ranges::none_of(epilogue.zero_points, is_given);
}

}  // namespace

Elements side_of(const Problem& problem, const Operand& operand, Argument Scaling::* which,
                 const DeviceTensors& tensors) {
  const Elements side =
      elements_of(problem, operand.scaling->*which, tensors, which == &Scaling::zero_point ? 0 : 1);
  return operand.role == Role::a ? side : transposed(side);
}

void describe_epilogue(Epilogue& epilogue, const Problem& problem, const Recipe& recipe,
                       const BoundTensors& tensors) {
  const auto turned = [&](const Elements& elements) {
    return recipe.is_swapped() ? transposed(elements) : elements;
  };
  const auto over_c = [&](const Argument& argument) {
    return turned(elements_of(problem, argument, tensors, 0));
  };
  const Extension& extension = problem.extension;
  const bool extended = problem.extended;

  epilogue.c = turned(output_of(problem, tensors.c));
  epilogue.alpha = problem.alpha;
  epilogue.beta = problem.beta;
  epilogue.is_exact = problem.summation == Summation::exact;
  epilogue.saturate = extended && extension.saturate;
  epilogue.stays_exact = extended && extension.stays_exact;
  epilogue.bias_joins_sum = extended && extension.bias_joins_sum;
  epilogue.old_c_joins_sum = extended && extension.old_c_joins_sum;
  epilogue.bias = problem.has_bias && !tensors.bias_number
                      ? turned(elements_of(problem.bias, tensors.bias,
                                           batch_strides_of(problem, &Offsets::bias)))
                      : number(tensors.bias_number.value_or(0), problem.has_bias);
  for (std::size_t index = 0; index < 2; ++index) {
    const Operand& operand = recipe.operands[index].operand;
    const auto late = [&](Argument Scaling::* which) {
      return over_output(side_of(problem, operand, which, tensors), index);
    };
    epilogue.scales[index] =
        operand.scaling->scale_varies ? number(1, false) : late(&Scaling::scale);
    epilogue.global_scales[index] = late(&Scaling::global_scale);
    epilogue.zero_points[index] =
        recipe.kernel->math == Math::bytes ? late(&Scaling::zero_point) : number(0, false);
  }
  if (problem.accumulator == Type::f32) fold_numbers_into_alpha(epilogue);
  epilogue.out_scale = over_c(extended ? extension.out_scale : Argument{});
  epilogue.out_zero_point = over_c(extended ? extension.out_zero_point : Argument{});

  int count = 0;
  const auto listed = [&](const Argument& argument) {
    if (!argument.is_side()) return -1;
    epilogue.tensors[count] = over_c(argument);
    return count++;
  };
  epilogue.step_count = 0;
  for (const Step& step : extended ? extension.steps() : std::span<const Step>()) {
    epilogue.steps[epilogue.step_count++] = {
        step.op,
        step.old_type,
        listed(step.operand),
        listed(step.condition),
        step.operand.number,
        step.op == Op::select ? step.condition.number : step.alpha,
        step.beta};
  }
  epilogue.is_direct = is_direct(epilogue, problem, recipe);
}

}  // namespace tilemul::cuda
