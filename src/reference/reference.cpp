// The numerics contract as plain scalar loops.
#include "reference/reference.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "base/text.hpp"
#include "format/scalar.hpp"
#include "format/summation.hpp"
#include "format/traits.hpp"
#include "problem/shapes.hpp"

namespace tilemul::reference {
namespace {

/// The byte offset of `index`, which is matched to the view's axes from the end and broadcast.
Index offset_of(const ConstView& view, const Dims& index) {
  Index offset = 0;
  for (int from_end = 1; from_end <= std::min(view.rank(), index.rank()); ++from_end) {
    const int axis = view.rank() - from_end;
    if (view.shape()[axis] > 1)
      offset += index[index.rank() - from_end] * view.byte_strides()[axis];
  }
  return offset;
}

template <class Float>
Float element(const ConstView& view, const Dims& index) {
  const std::byte* address = static_cast<const std::byte*>(view.data()) + offset_of(view, index);
  return static_cast<Float>(load_element(view.type(), address));
}

/// Steps through the first `axes` axes in row-major order; false after the last index.
bool advance(Dims& index, const Dims& shape, int axes) {
  for (int axis = axes - 1; axis >= 0; --axis) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

/// The rows of one matrix of an operand, converted exactly and then rounded if tf32 is asked for.
template <class Float>
std::vector<std::vector<Float>> rows_of(const ConstView& operand, Dims index, Precision precision) {
  const bool rounds = precision == Precision::tf32 && operand.type() == Type::f32;
  Index& row = index[index.rank() - 2];
  Index& k = index[index.rank() - 1];
  std::vector<std::vector<Float>> rows;
  for (row = 0; row < operand.shape()[operand.rank() - 2]; ++row) {
    std::vector<Float>& values = rows.emplace_back();
    for (k = 0; k < operand.shape()[operand.rank() - 1]; ++k) {
      values.push_back(rounds ? Float{round_to_tf32(element<float>(operand, index))}
                              : element<Float>(operand, index));
    }
  }
  return rows;
}

template <class Float>
Float ordered_sum(const std::vector<Float>& a, const std::vector<Float>& b) {
  constexpr auto chunk_size = static_cast<std::size_t>(chunk_depth);
  constexpr auto span_size = static_cast<std::size_t>(span_depth);
  Float total = 0;
  for (std::size_t span = 0; span < a.size(); span += span_size) {
    const std::size_t span_end = std::min(a.size(), span + span_size);
    Float span_sum = 0;
    for (std::size_t chunk = span; chunk < span_end; chunk += chunk_size) {
      Float chain = 0;
      for (std::size_t k = chunk; k < std::min(span_end, chunk + chunk_size); ++k) {
        chain = std::fma(a[k], b[k], chain);
      }
      span_sum += chain;
    }
    total += span_sum;
  }
  return total;
}

template <class Float>
Float epilogue(Float value, const View& c, const Dims& index, const Options& options) {
  value *= static_cast<Float>(options.alpha);
  if (options.bias) value += element<Float>(*options.bias, index);
  if (options.beta != 0) {
    value = std::fma(static_cast<Float>(options.beta), element<Float>(c, index), value);
  }
  return value;
}

template <class Float>
void multiply(const ConstView& a, const ConstView& b, const View& c, const Options& options) {
  Dims index;
  for (int axis = 0; axis < c.rank(); ++axis) index.push_back(0);
  do {
    const auto rows = rows_of<Float>(a, index, options.precision);
    const auto columns = rows_of<Float>(b.transposed(), index, options.precision);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      for (std::size_t column = 0; column < columns.size(); ++column) {
        index[c.rank() - 2] = static_cast<Index>(row);
        index[c.rank() - 1] = static_cast<Index>(column);
        store_element(c.type(), static_cast<std::byte*>(c.data()) + offset_of(c, index),
                      epilogue(ordered_sum(rows[row], columns[column]), c, index, options));
      }
    }
  } while (advance(index, c.shape(), c.rank() - 2));
}

}  // namespace

void matmul(const ConstView& a, const ConstView& b, const View& c, const Options& options) {
  if (a.rank() < 2 || b.rank() < 2 || a.layout() != Layout::strided ||
      b.layout() != Layout::strided) {
    fail("the reference takes unpacked operands of two or more dimensions");
  }
  require_result_shape(a.shape(), b.shape(), c.shape());
  if (options.bias) require_bias_shape(options.bias->shape(), c.shape());
  if (std::ranges::count(c.shape(), 0) > 0) return;
  if (accumulator_of(a.type(), b.type()) == Type::f64) {
    multiply<double>(a, b, c, options);
  } else {
    multiply<float>(a, b, c, options);
  }
}

double error_factor(Type accumulator, Index depth) {
  // The roundings that the unluckiest product passes through: its chain, its span, the total.
  const Index roundings = std::min(depth, chunk_depth) +
                          std::min(ceil_div(depth, chunk_depth), span_chunks) +
                          ceil_div(depth, span_depth);
  const double first_order =
      std::ldexp(static_cast<double>(roundings), -1 - traits(accumulator).fraction_bits);
  return first_order / (1 - first_order);
}

}  // namespace tilemul::reference
