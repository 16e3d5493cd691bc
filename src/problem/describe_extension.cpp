// Validating and describing a problem's types, scales, zero points and post-ops.
#include "problem/describe_extension.hpp"

#include "problem/axes.hpp"
#include "problem/shapes.hpp"
#include "tilemul/quantized.hpp"

namespace tilemul {
namespace {

/// Exact sums are carried in f64, and no product of two codes less their zero points reaches 2^18.
constexpr Index deepest_exact_sum = Index{1} << 35;

constexpr Slot slot_after(Slot first, std::size_t count) {
  return static_cast<Slot>(static_cast<std::size_t>(first) + count);
}

bool varies_along(const Parameter& parameter, int from_end) {
  const ConstView* tensor = parameter.tensor();
  return tensor != nullptr && tensor->rank() >= 2 && tensor->shape()[tensor->rank() - from_end] > 1;
}

void require_types(const ConstView& a, const ConstView& b, const ConstView& c) {
  for (const ConstView* operand : {&a, &b}) {
    if (can_be_operand(operand->type())) continue;
    fail(operand == &a ? "a" : "b", " is ", name_of(operand->type()), ", which is only for ",
         operand->type() == Type::i32 ? "sums, biases and zero points" : "scales",
         "; convert it to a float, i8 or u8");
  }
  if (traits(c.type()).bits == 4 || c.type() == Type::e8m0) {
    fail("c is ", name_of(c.type()), ", which a product cannot store; write f32, then ",
         c.type() == Type::e8m0 ? "convert" : "quantize");
  }
}

class Describer {
 public:
  Describer(Problem& problem, const ConstView& c, bool has_rows, bool has_columns)
      : problem_(problem),
        extension_(problem.extension),
        c_(c),
        has_rows_(has_rows),
        has_columns_(has_columns) {
    extension_.side_count = extension_.step_count = extension_.post_op_tensor_count = 0;
  }

  Scaling scaling(const ConstView& operand, Role role) {
    if (!operand.is_quantized()) return unscaled;
    const Quantization given = operand.quantization();
    const Slot first = role == Role::a ? Slot::a_scale : Slot::b_scale;
    const auto argument = [&](const Parameter& parameter, std::size_t index) {
      const ConstView* tensor = parameter.tensor();
      if (tensor == nullptr) return without_tensor(parameter);
      Side& side = add_side({*tensor, true, true}, role, slot_after(first, index), given.block);
      side.packed = is_packed(operand.layout());
      if (side.packed) {
        side.packed_offset = static_cast<const std::byte*>(tensor->data()) -
                             static_cast<const std::byte*>(operand.data());
      }
      return last_side();
    };
    const int k_from_end = role == Role::a ? 1 : 2;
    return {argument(given.scale, 0),
            argument(given.zero_point, 1),
            argument(given.global_scale, 2),
            varies_along(given.scale, k_from_end),
            varies_along(given.zero_point, k_from_end),
            role == Role::a ? given.block.columns : given.block.rows};
  }

  Argument over_output(const Parameter& parameter, Slot slot, const Dims& shape) {
    const ConstView* tensor = parameter.tensor();
    if (tensor == nullptr) return without_tensor(parameter);
    require_plain_addend(*tensor, shape, [&] { return name_of(slot); });
    if (slot < Slot::post_op && tensor->rank() == 1 && tensor->shape()[0] > 1 && shape.rank() > 1) {
      fail(name_of(slot), " is a bare vector of shape ", tensor->shape(),
           "; give it the shape [1, N] or [M, 1]");
    }
    add_side({*tensor, has_rows_, has_columns_}, Role::c, slot, {});
    return last_side();
  }

  void add_step(const PostOp& op, const Dims& shape) {
    const Type old_type = op.old_type.value_or(c_.type());
    if (bits_of(old_type) != bits_of(c_.type())) {
      fail("post-op sum reads c as ", name_of(old_type), ", but c is ", name_of(c_.type()),
           "; name a type of the same size");
    }
    const auto argument = [&](const Parameter& parameter) {
      const Slot slot = slot_after(Slot::post_op, extension_.post_op_tensor_count);
      if (parameter.tensor() != nullptr) ++extension_.post_op_tensor_count;
      return over_output(parameter, slot, shape);
    };
    const Argument condition = argument(op.condition);
    extension_.step_storage[extension_.step_count++] = {
        op.op, old_type, op.alpha, op.beta, argument(op.operand), condition};
  }

 private:
  static Argument without_tensor(const Parameter& parameter) {
    const double* number = parameter.number();
    return number != nullptr ? Argument{Argument::Kind::number, 0, *number} : Argument{};
  }

  [[nodiscard]] Argument last_side() const {
    return {Argument::Kind::side, static_cast<std::uint8_t>(extension_.side_count - 1), 0};
  }

  Side& add_side(const Axes& axes, Role role, Slot slot, Block block) {
    Side& side = extension_.side_storage[extension_.side_count++];
    const Index rows = blocks_in(problem_.rows_of(role), block.rows);
    const Index columns = blocks_in(problem_.columns_of(role), block.columns);
    // With K = 0 a scale that does not vary along K still counts.
    axes.describe(side, std::max(rows, axes.rows()), std::max(columns, axes.columns()));
    if (axes.rows() == 0 || axes.columns() == 0) side.extent = {};
    if (axes.rows() == 1) side.row_stride = 0;
    if (axes.columns() == 1) side.column_stride = 0;
    if ((cuts_columns(side.layout) ? axes.columns() : axes.rows()) == 1) {
      side.layout = Layout::strided;
    }
    side.role = role;
    side.slot = slot;
    side.packed = false;
    side.block_rows = axes.rows() == 1 ? 1 : block.rows;
    side.block_columns = axes.columns() == 1 ? 1 : block.columns;
    for (int axis = 0; axis < c_.rank() - int{has_rows_} - int{has_columns_}; ++axis) {
      side.batch_strides[static_cast<std::size_t>(axis)] = axes.batch_stride(axis);
    }
    return side;
  }

  Problem& problem_;
  Extension& extension_;
  const ConstView& c_;
  bool has_rows_;
  bool has_columns_;
};

bool has_scale(const Scaling& scaling) { return scaling.scale || scaling.global_scale; }

/// A scale for each block of no k at all has no elements, and nothing to scale.
void drop_empty_sides(Scaling& scaling, const Extension& extension) {
  for (Argument* argument : {&scaling.scale, &scaling.zero_point}) {
    if (argument->is_side() && extension.side(*argument).extent.empty()) *argument = {};
  }
}

void choose_exact_steps(Problem& problem, const Options& options, Context context) {
  if (problem.summation == Summation::scaled_blocks && !context.a_was_float && problem.has_bias &&
      problem.bias.type == Type::i32) {
    fail(
        "bias is i32, which is added before the scales, but a scale varies along K; give a float "
        "bias, which is added after them");
  }
  Extension& extension = problem.extension;
  const bool exact = problem.summation == Summation::exact && !context.a_was_float;
  const bool integer_bias = problem.has_bias && traits(problem.bias.type).is_integer();
  extension.stays_exact =
      exact && !has_scale(extension.a) && !has_scale(extension.b) && problem.alpha == 1 &&
      (integer_bias || !problem.has_bias) &&
      (problem.beta == 0 || (problem.beta == 1 && traits(problem.c.type).is_integer())) &&
      extension.step_count == 0 && !extension.out_scale && is_whole(options.out_zero_point);
  extension.bias_joins_sum =
      exact && integer_bias && (problem.bias.type == Type::i32 || extension.stays_exact);
  extension.old_c_joins_sum = extension.stays_exact && problem.beta == 1;
}

}  // namespace

bool varies_along_rows(const Parameter& parameter) { return varies_along(parameter, 2); }

bool quantizes_a(const ConstView& a, const ConstView& b, Precision precision) {
  if (precision != Precision::int8) return false;
  if (!traits(b.type()).is_integer()) {
    fail("precision is int8 but b is ", name_of(b.type()),
         "; quantize b to an integer type, or use precision full");
  }
  if (traits(a.type()).is_integer() || !can_be_operand(a.type())) return false;
  if (a.is_quantized()) {
    fail("precision is int8 but a is ", name_of(a.type()),
         " with scales of its own; use precision full");
  }
  return true;
}

void describe_extension(Problem& problem, const ConstView& a, const ConstView& b,
                        const ConstView& c, const Options& options, Context context) {
  require_types(a, b, c);
  Extension& extension = problem.extension;
  Describer describer(problem, c, a.rank() > 1, b.rank() > 1);
  extension.a = describer.scaling(a, Role::a);
  extension.b = describer.scaling(b, Role::b);
  const Dims shape = context.grouped ? Dims{problem.m, problem.n} : c.shape();
  for (std::size_t index = 0; index < options.post_ops.size(); ++index) {
    describer.add_step(options.post_ops[index], shape);
  }
  extension.out_scale = describer.over_output(options.out_scale, Slot::out_scale, shape);
  extension.out_zero_point =
      describer.over_output(options.out_zero_point, Slot::out_zero_point, shape);
  extension.saturate = options.saturate;
  extension.weights_listed = context.weights_listed;
  for (Scaling* scaling : {&extension.a, &extension.b}) drop_empty_sides(*scaling, extension);

  if (traits(a.type()).is_integer() && traits(b.type()).is_integer()) {
    const bool blocks = extension.a.scale_varies || extension.b.scale_varies;
    problem.summation = blocks ? Summation::scaled_blocks : Summation::exact;
    if (problem.k > deepest_exact_sum) {
      fail("K is ", problem.k, "; split a sum of integers into at most 2^35 terms at a time");
    }
  }
  choose_exact_steps(problem, options, context);
}

}  // namespace tilemul
