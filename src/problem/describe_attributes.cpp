// Validating and describing a problem's types, scales, zero points and post-ops.
#include "problem/describe_attributes.hpp"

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
        attributes_(problem.attributes),
        c_(c),
        has_rows_(has_rows),
        has_columns_(has_columns) {
    attributes_.tensor_count = attributes_.step_count = attributes_.post_op_tensor_count = 0;
  }

  Scaling scaling(const ConstView& operand, Role role) {
    if (!operand.is_quantized()) return unscaled;
    const Quantization given = operand.quantization();
    const Slot first = role == Role::a ? Slot::a_scale : Slot::b_scale;
    const auto argument = [&](const Parameter& parameter, std::size_t index) {
      const ConstView* tensor = parameter.tensor();
      if (tensor == nullptr) return without_tensor(parameter);
      AttributeTensor& attribute =
          add_tensor({*tensor, true, true}, role, slot_after(first, index), given.block);
      attribute.packed = is_packed(operand.layout());
      if (attribute.packed) {
        attribute.packed_offset = static_cast<const std::byte*>(tensor->data()) -
                                  static_cast<const std::byte*>(operand.data());
      }
      return last_tensor();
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
    add_tensor({*tensor, has_rows_, has_columns_}, Role::c, slot, {});
    return last_tensor();
  }

  void add_step(const PostOp& op, const Dims& shape) {
    const Type old_type = op.old_type.value_or(c_.type());
    if (bits_of(old_type) != bits_of(c_.type())) {
      fail("post-op sum reads c as ", name_of(old_type), ", but c is ", name_of(c_.type()),
           "; name a type of the same size");
    }
    const auto argument = [&](const Parameter& parameter) {
      const Slot slot = slot_after(Slot::post_op, attributes_.post_op_tensor_count);
      if (parameter.tensor() != nullptr) ++attributes_.post_op_tensor_count;
      return over_output(parameter, slot, shape);
    };
    const Argument condition = argument(op.condition);
    attributes_.step_storage[attributes_.step_count++] = {
        op.op, old_type, op.alpha, op.beta, argument(op.operand), condition};
  }

 private:
  static Argument without_tensor(const Parameter& parameter) {
    const double* number = parameter.number();
    return number != nullptr ? Argument{Argument::Kind::number, 0, *number} : Argument{};
  }

  [[nodiscard]] Argument last_tensor() const {
    return {Argument::Kind::tensor, static_cast<std::uint8_t>(attributes_.tensor_count - 1), 0};
  }

  AttributeTensor& add_tensor(const Axes& axes, Role role, Slot slot, Block block) {
    AttributeTensor& attribute = attributes_.tensor_storage[attributes_.tensor_count++];
    const Index rows = blocks_in(problem_.rows_of(role), block.rows);
    const Index columns = blocks_in(problem_.columns_of(role), block.columns);
    // With K = 0 a scale that does not vary along K still counts.
    axes.describe(attribute, std::max(rows, axes.rows()), std::max(columns, axes.columns()));
    if (axes.rows() == 0 || axes.columns() == 0) attribute.extent = {};
    if (axes.rows() == 1) attribute.row_stride = 0;
    if (axes.columns() == 1) attribute.column_stride = 0;
    if ((cuts_columns(attribute.layout) ? axes.columns() : axes.rows()) == 1) {
      attribute.layout = Layout::strided;
    }
    attribute.role = role;
    attribute.slot = slot;
    attribute.packed = false;
    attribute.block_rows = axes.rows() == 1 ? 1 : block.rows;
    attribute.block_columns = axes.columns() == 1 ? 1 : block.columns;
    for (int axis = 0; axis < c_.rank() - int{has_rows_} - int{has_columns_}; ++axis) {
      attribute.batch_strides[static_cast<std::size_t>(axis)] = axes.batch_stride(axis);
    }
    return attribute;
  }

  Problem& problem_;
  Attributes& attributes_;
  const ConstView& c_;
  bool has_rows_;
  bool has_columns_;
};

bool has_scale(const Scaling& scaling) { return scaling.scale || scaling.global_scale; }

/// A scale for each block of no k at all has no elements, and nothing to scale.
void drop_empty_tensors(Scaling& scaling, const Attributes& attributes) {
  for (Argument* argument : {&scaling.scale, &scaling.zero_point}) {
    if (argument->is_tensor() && attributes.tensor(*argument).extent.empty()) *argument = {};
  }
}

void choose_exact_steps(Problem& problem, const Options& options, Context context) {
  if (problem.summation == Summation::scaled_blocks && !context.a_was_float && problem.has_bias &&
      problem.bias.type == Type::i32) {
    fail(
        "bias is i32, which is added before the scales, but a scale varies along K; give a float "
        "bias, which is added after them");
  }
  Attributes& attributes = problem.attributes;
  const bool exact = problem.summation == Summation::exact && !context.a_was_float;
  const bool integer_bias = problem.has_bias && traits(problem.bias.type).is_integer();
  attributes.stays_exact =
      exact && !has_scale(attributes.a) && !has_scale(attributes.b) && problem.alpha == 1 &&
      (integer_bias || !problem.has_bias) &&
      (problem.beta == 0 || (problem.beta == 1 && traits(problem.c.type).is_integer())) &&
      attributes.step_count == 0 && !attributes.out_scale && is_whole(options.out_zero_point);
  attributes.bias_joins_sum =
      exact && integer_bias && (problem.bias.type == Type::i32 || attributes.stays_exact);
  attributes.old_c_joins_sum = attributes.stays_exact && problem.beta == 1;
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

void describe_attributes(Problem& problem, const ConstView& a, const ConstView& b,
                         const ConstView& c, const Options& options, Context context) {
  require_types(a, b, c);
  Attributes& attributes = problem.attributes;
  Describer describer(problem, c, a.rank() > 1, b.rank() > 1);
  attributes.a = describer.scaling(a, Role::a);
  attributes.b = describer.scaling(b, Role::b);
  const Dims shape = context.grouped ? Dims{problem.m, problem.n} : c.shape();
  for (std::size_t index = 0; index < options.post_ops.size(); ++index) {
    describer.add_step(options.post_ops[index], shape);
  }
  attributes.out_scale = describer.over_output(options.out_scale, Slot::out_scale, shape);
  attributes.out_zero_point =
      describer.over_output(options.out_zero_point, Slot::out_zero_point, shape);
  attributes.saturate = options.saturate;
  attributes.weights_listed = context.weights_listed;
  for (Scaling* scaling : {&attributes.a, &attributes.b}) drop_empty_tensors(*scaling, attributes);

  if (traits(a.type()).is_integer() && traits(b.type()).is_integer()) {
    const bool blocks = attributes.a.scale_varies || attributes.b.scale_varies;
    problem.summation = blocks ? Summation::scaled_blocks : Summation::exact;
    if (problem.k > deepest_exact_sum) {
      fail("K is ", problem.k, "; split a sum of integers into at most 2^35 terms at a time");
    }
  }
  choose_exact_steps(problem, options, context);
}

}  // namespace tilemul
