// The layouts that the main loops read.
#include "opencl/supply.hpp"

#include <bit>
#include <cstdlib>
#include <numeric>

#include "backend/tensors.hpp"

namespace tilemul::opencl {
namespace {

/// The bytes of K in one DPAS instruction.
constexpr Index step_bytes = 32;

Walk grouped(Index group, Index inner_bytes, Index outer_bytes) {
  return {0, 1, 2 * outer_bytes, group == 1 ? 0 : static_cast<int>(2 * inner_bytes),
          std::countr_zero(static_cast<std::uint64_t>(group))};
}

/// An odd number of units, so that neighbouring panels fall into different sets of every cache. A
/// unit is the widest vector.
Index alias_free(Index bytes, Index unit) { return (ceil_div(bytes, unit) | 1) * unit; }

Type systolic_type(const TaskOperand& operand, const std::array<Type, 2>& types) {
  return types[operand.role == Role::a ? 0 : 1];
}

bool takes_type(const TaskOperand& operand, const Consumer& consumer) {
  const Type type = type_of_array(operand.codes);
  const Arithmetic& arithmetic = consumer.arithmetic;
  if (operand.rounds_to_tf32) return false;
  if (arithmetic.systolic)
    return type == systolic_type(operand, *arithmetic.systolic) && !operand.is_scaled();
  if (!consumer.is_left) return period_of(operand, arithmetic) >= least_period;
  const bool widens =
      traits(type).bits == 16 && (consumer.target.is_cpu || arithmetic.real_type == Type::f32);
  return (type == arithmetic.real_type || widens) && !operand.is_scaled();
}

}  // namespace

bool runs_along_k(const Array& lines) {
  if (lines.rows.shift > 0 || lines.columns.shift > 0) return lines.rows.shift == 0;
  return std::abs(lines.columns.outer) <= std::abs(lines.rows.outer) && lines.columns.outer != 0;
}

Index period_of(const TaskOperand& operand, const Arithmetic& arithmetic) {
  return std::gcd(operand.group, arithmetic.chain_depth);
}

std::optional<Supply> supply_in_place(const TaskOperand& operand, const Consumer& consumer,
                                      const Placer& placer) {
  const Array& codes = operand.codes;
  const Walk& lines = codes.rows;
  const Walk& depth = codes.columns;
  const bool is_systolic = consumer.arithmetic.systolic.has_value();
  if (!takes_type(operand, consumer) ||
      (is_systolic && consumer.k * codes.bits / 8 % step_bytes != 0))
    return std::nullopt;

  const bool in_panels = (1 << lines.shift) == panel_lines && 4 * lines.inner == codes.bits
                                                                                     << depth.shift;
  const bool in_words = in_panels && depth.shift > 0 && codes.bits << depth.shift == 32;
  const bool is_across =
      depth.shift == 0 && codes.bits >= 8 && (in_panels || is_contiguous(lines, codes.bits));
  const bool is_along = lines.shift == 0 && is_contiguous(depth, codes.bits);
  Supply supply{codes, in_panels ? round_up(operand.lines, panel_lines) : operand.lines, consumer.k,
                0, false};
  const Shape& shape = consumer.shape;
  if (is_along && (consumer.is_left || is_systolic) &&
      supply.lines >= (consumer.is_left ? shape.rows : shape.width)) {
    supply.is_along_k = true;
  } else if (consumer.is_left) {
    // A CPU takes a whole vector of A's lines.
    if (is_systolic || !is_across ||
        supply.lines < (consumer.target.is_cpu ? shape.width : shape.rows))
      return std::nullopt;
  } else {
    // A block read starts at a whole word, also where the last strip is moved back.
    const bool can_read = !is_systolic || (codes.bits == 16 && supply.lines % 2 == 0);
    if (supply.lines < shape.width || (!in_words && !(is_across && can_read))) return std::nullopt;
  }
  const Index unit = in_words || is_systolic ? 4 : codes.bits / 8;
  const Index strides =
      (supply.is_along_k ? lines.outer : depth.outer) | (in_panels ? lines.outer : 0);
  if (strides % (2 * unit) != 0 || !placer.is_aligned(codes, unit)) return std::nullopt;
  return supply;
}

Supply supply_by_copy(const TaskOperand& operand, const Consumer& consumer) {
  const Arithmetic& arithmetic = consumer.arithmetic;
  const Type type =
      arithmetic.systolic ? systolic_type(operand, *arithmetic.systolic) : arithmetic.real_type;
  const Index size = size_of(type);
  const Index lanes = consumer.target.lanes_of(arithmetic.real_type);
  const Index unit = std::max<Index>(64, lanes * size);
  Supply supply{constant(0, true), 0, round_up(consumer.k, 32), 0, false};
  Array& array = supply.array;
  array.type = static_cast<int>(type);
  array.bits = static_cast<int>(8 * size);

  Index panel = panel_lines;
  if (arithmetic.systolic) panel = consumer.is_left ? consumer.shape.rows : consumer.shape.width;
  // A CPU's kernel turns A itself.
  supply.is_along_k = !arithmetic.systolic && consumer.is_left && consumer.target.is_cpu &&
                      runs_along_k(operand.codes);
  if (supply.is_along_k) panel = 1;
  // The bytes of one line that lie together.
  Index word = size;
  if (arithmetic.systolic) word = consumer.is_left ? step_bytes : 4;
  const Index stride = alias_free(supply.depth * panel * size, unit);
  array.rows = grouped(panel, word, stride);
  array.columns = grouped(word / size, size, panel * word);
  supply.lines = round_up(
      operand.lines, std::max({panel, lanes, consumer.is_left ? Index{consumer.shape.rows} : 1}));
  const Index matrix_bytes = supply.lines / panel * stride;
  std::ranges::copy(contiguous_strides(operand.distinct, matrix_bytes), array.batch);
  supply.copy_bytes = operand.distinct.count() * matrix_bytes;
  return supply;
}

}  // namespace tilemul::opencl
