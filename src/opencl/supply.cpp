// The layouts that the main loops read.
#include "opencl/supply.hpp"

#include <bit>
#include <cstdlib>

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
  if (!consumer.is_left) return operand.period >= least_period;
  const bool widens =
      traits(type).bits == 16 && (consumer.target.is_cpu || arithmetic.real_type == Type::f32);
  return (type == arithmetic.real_type || widens) && !operand.is_scaled();
}

/// How an operand's lines lie.
struct Form {
  explicit Form(const Array& codes) {
    const Walk& lines = codes.rows;
    const Walk& depth = codes.columns;
    const int bits_together = codes.bits << depth.shift;
    in_panels = (1 << lines.shift) == panel_lines && 4 * lines.inner == bits_together;
    in_words = in_panels && depth.shift > 0 && bits_together == 32;
    is_across =
        depth.shift == 0 && codes.bits >= 8 && (in_panels || is_contiguous(lines, codes.bits));
    is_along = lines.shift == 0 && is_contiguous(depth, codes.bits);
  }

  bool in_panels;
  /// In panels, with several k of a line in each word.
  bool in_words;
  /// Whether each k of 16 lines is contiguous, and whether each line is.
  bool is_across;
  bool is_along;
};

bool reads_along_k(const Form& form, Index lines, const Consumer& consumer) {
  if (consumer.is_left) return form.is_along && lines >= consumer.shape.rows;
  return form.is_along && consumer.arithmetic.systolic && lines >= consumer.shape.width;
}

bool reads_across_k(const Form& form, int bits, Index lines, const Consumer& consumer) {
  const bool is_systolic = consumer.arithmetic.systolic.has_value();
  // A CPU takes a whole vector of A's lines.
  const int least =
      consumer.is_left && !consumer.target.is_cpu ? consumer.shape.rows : consumer.shape.width;
  if (lines < least) return false;
  if (consumer.is_left) return form.is_across && !is_systolic;
  // A block read starts at a whole word, also where the last strip is moved back.
  return form.in_words || (form.is_across && (!is_systolic || (bits == 16 && lines % 2 == 0)));
}

}  // namespace

bool runs_along_k(const Array& lines) {
  if (lines.rows.shift > 0 || lines.columns.shift > 0) return lines.rows.shift == 0;
  return std::abs(lines.columns.outer) <= std::abs(lines.rows.outer) && lines.columns.outer != 0;
}

std::optional<Supply> supply_in_place(const TaskOperand& operand, const Consumer& consumer,
                                      const Placer& placer) {
  const Array& codes = operand.codes;
  const bool is_systolic = consumer.arithmetic.systolic.has_value();
  if (!takes_type(operand, consumer) ||
      (is_systolic && consumer.k * codes.bits / 8 % step_bytes != 0))
    return std::nullopt;

  const Form form(codes);
  const Index readable = form.in_panels ? round_up(operand.lines, panel_lines) : operand.lines;
  const bool is_along_k = reads_along_k(form, readable, consumer);
  if (!is_along_k && !reads_across_k(form, codes.bits, readable, consumer)) return std::nullopt;
  const Index unit = form.in_words || is_systolic ? 4 : codes.bits / 8;
  const Index strides = (is_along_k ? codes.rows.outer : codes.columns.outer) |
                        (form.in_panels ? codes.rows.outer : 0);
  if (strides % (2 * unit) != 0 || !placer.is_aligned(codes, unit)) return std::nullopt;
  return Supply{codes, readable, consumer.k, 0, is_along_k};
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
