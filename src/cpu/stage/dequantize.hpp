// Writing the values of a block of an operand, with its zero points and scales applied.
#pragma once

#include <cstddef>

#include "cpu/stage/decode.hpp"
#include "problem/problem.hpp"

namespace tilemul::cpu {

/// A matrix with one element for each block of another. A stride of 0 is one block for the axis.
struct Blocks {
  Source values = {};
  Index rows = 1;
  Index columns = 1;

  explicit operator bool() const { return values.data != nullptr; }
  [[nodiscard]] Blocks transposed() const { return {values.transposed(), columns, rows}; }
};

/// `number` must outlive the result.
inline Blocks blocks_of(const double* number) {
  return {
      source_of(reinterpret_cast<const std::byte*>(number), {Type::f64, Layout::strided, 0, 0})};
}

template <int Number>
Blocks all_equal_to() {
  static constexpr double number = Number;
  return blocks_of(&number);
}

/// Empty if the argument is absent.
Blocks blocks_of(const Problem& problem, const Argument& argument, const Pointers& item);

/// Codes, and those of their parameters that are to be applied.
struct Operand : Source {
  Blocks zero_point = {};
  Blocks scale = {};
};

/// Writes a block as floats, with each row padded to a whole number of vectors.
void decode_values(const Passes& passes, const Operand& operand, Range rows, Range columns,
                   const Destination& target);

/// The codes of A or B of one product.
inline Source source_of(const Problem& problem, Role role, const Pointers& item) {
  const Tensor& tensor = role == Role::a ? problem.a : problem.b;
  return {role == Role::a ? item.a : item.b, tensor, encoding_of(tensor.type, problem.precision)};
}

/// Whether an operand's elements need a zero point or a scale before they are multiplied.
inline bool needs_dequantizing(const Scaling& scaling) {
  return scaling.zero_point || scaling.scale_varies;
}

/// `decode_values` for A or B. Making an `Operand` would cost a tiny product a tenth of its time.
inline void decode_operand(const Passes& passes, const Problem& problem, Role role,
                           const Pointers& item, Range rows, Range columns,
                           const Destination& target) {
  const Source codes = source_of(problem, role, item);
  if (const Scaling& scaling = problem.scaling_of(role); needs_dequantizing(scaling)) [[unlikely]] {
    const Blocks scale = scaling.scale_varies ? blocks_of(problem, scaling.scale, item) : Blocks{};
    decode_values(passes, {codes, blocks_of(problem, scaling.zero_point, item), scale}, rows,
                  columns, target);
  } else {
    decode(passes, codes, rows, columns, target);
  }
}

/// The stride of a buffer for the two functions below, which need a vector to spare.
constexpr Index spread_stride(Index bytes) { return round_up(bytes, cache_line) + cache_line; }

/// Writes an element for each of `columns`, and a row for each block that `rows` touches. Returns
/// the buffer, with stride 0 if one row serves all.
Rows stage_block_rows(const Passes& passes, const Blocks& blocks, Range rows, Range columns,
                      Rows target);

/// The same with a row for each of `rows`.
Rows stage_elements(const Passes& passes, const Blocks& blocks, Range rows, Range columns,
                    Rows target);

/// The blocks of `size` that `range` touches.
constexpr Range blocks_touched(Range range, Index size) {
  return size == 1 ? range : Range{range.begin / size, ((range.end - 1) / size) + 1};
}

}  // namespace tilemul::cpu
