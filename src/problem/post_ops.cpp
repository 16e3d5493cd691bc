// The post-ops' names, numbers and list.
#include "tilemul/post_ops.hpp"

#include <cmath>
#include <string>

#include "base/text.hpp"
#include "format/post_op_traits.hpp"

namespace tilemul {
namespace {

[[noreturn]] void refuse_name(std::string_view given) {
  std::string names;
  for (const OpTraits& op : op_table) names += text(names.empty() ? "" : ", ", op.name);
  fail("post-op '", given, "' is unknown; use one of ", names);
}

const OpTraits& traits_of(Op op) {
  const auto index = static_cast<std::size_t>(op);
  if (index >= op_count) refuse_name(std::to_string(index));
  return op_table[index];
}

void require_sensible(const PostOp& op) {
  const std::string_view name = name_of(op.op);
  if (int{bool{op.operand}} + int{bool{op.condition}} != operands_of(op.op) ||
      (op.condition && op.op != Op::select)) {
    constexpr std::array<std::string_view, 3> wanted{"no operand", "one operand",
                                                     "a condition and an operand"};
    fail("post-op ", name, " takes ", wanted[static_cast<std::size_t>(operands_of(op.op))]);
  }
  if (op.old_type && op.op != Op::sum) fail("post-op ", name, " takes no type; only sum does");
  const bool usable = op.op == Op::clip ? op.alpha <= op.beta
                                        : std::isfinite(op.alpha) && std::isfinite(op.beta) &&
                                              (op.op != Op::soft_relu || op.alpha != 0);
  if (usable) return;
  const char* const remedy = op.op == Op::clip ? "the lower bound first" : "finite numbers";
  fail("post-op ", name, " has the numbers ", op.alpha, " and ", op.beta, "; give ", remedy,
       op.op == Op::soft_relu ? ", the first not zero" : "");
}

}  // namespace

std::string_view name_of(Op op) { return traits_of(op).name; }

Op parse_op(std::string_view name) {
  for (std::size_t index = 0; index < op_count; ++index) {
    if (spells(name, op_table[index].name)) return static_cast<Op>(index);
  }
  if (spells(name, "sigmoid")) return Op::logistic;
  if (spells(name, "gelu_erf")) return Op::gelu;
  refuse_name(name);
}

int operands_of(Op op) {
  const auto index = static_cast<std::size_t>(op);
  const OpKind kind = index < op_count ? op_table[index].kind : OpKind::none;
  if (kind == OpKind::selection) return 2;
  return kind == OpKind::arithmetic || kind == OpKind::comparison ? 1 : 0;
}

PostOp post_op(Op op, std::span<const double> numbers) {
  const OpTraits& known = traits_of(op);
  if (numbers.size() > known.numbers) {
    fail("post-op ", known.name, " takes ", known.numbers, " numbers, but was given ",
         numbers.size());
  }
  std::array<double, 2> values = known.usual;
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (index < numbers.size()) {
      values[index] = numbers[index];
    } else if (std::isnan(values[index])) {
      fail("post-op ", known.name, " takes ", known.numbers, " numbers, but was given ",
           numbers.size());
    }
  }
  const PostOp result{op, values[0], values[1]};
  require_sensible(result);
  return result;
}

PostOp binary(Op op, const Parameter& operand) {
  const PostOp result{.op = op, .operand = operand};
  require_sensible(result);
  return result;
}

PostOps::Storage::Storage() noexcept = default;

void PostOps::push_back(const PostOp& op) {
  require_sensible(op);
  if (size_ == max_post_ops) fail("there are more than ", max_post_ops, " post-ops; use fewer");
  const std::size_t added =
      (op.operand.tensor() != nullptr ? 1 : 0) + (op.condition.tensor() != nullptr ? 1 : 0);
  if (tensor_count_ + added > max_post_op_tensors) {
    fail("the post-ops have more than ", max_post_op_tensors, " tensors; use fewer");
  }
  Storage& storage = storage_ ? *storage_ : storage_.emplace();
  const auto keep = [&](const Parameter& parameter) -> Argument {
    if (const double* number = parameter.number()) return {Argument::Kind::number, 0, *number};
    if (parameter.tensor() == nullptr) return {Argument::Kind::none, 0, 0};
    storage.tensors[tensor_count_] = *parameter.tensor();
    return {Argument::Kind::tensor, static_cast<std::uint8_t>(tensor_count_++), 0};
  };
  storage.entries[size_++] = {op.op,
                              op.old_type.has_value(),
                              op.old_type.value_or(Type::f32),
                              op.alpha,
                              op.beta,
                              keep(op.condition),
                              keep(op.operand)};
}

PostOp PostOps::operator[](std::size_t index) const {
  if (!storage_ || index >= size_) fail("there is no post-op ", index, " among ", size_);
  const Storage& storage = *storage_;
  const auto restore = [&](const Argument& argument) -> Parameter {
    if (argument.kind == Argument::Kind::number) return argument.number;
    const std::optional<ConstView>& tensor = storage.tensors[argument.tensor];
    if (argument.kind == Argument::Kind::tensor && tensor) return *tensor;
    return std::nullopt;
  };
  const Entry& entry = storage.entries[index];
  return {entry.op,
          entry.alpha,
          entry.beta,
          restore(entry.operand),
          restore(entry.condition),
          entry.has_old_type ? std::optional(entry.old_type) : std::nullopt};
}

}  // namespace tilemul
