// NumPy's rules for the shapes of a product, and the usual type of its result.
#include "problem/shapes.hpp"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "format/traits.hpp"
#include "tilemul/matmul.hpp"
#include "tilemul/quantized.hpp"

namespace tilemul {
namespace {

/// The size `from_end` axes from the end, or 1 where the shape has no such axis.
Index size_from_end(const Dims& shape, int from_end) {
  return from_end <= shape.rank() ? shape[shape.rank() - from_end] : 1;
}

}  // namespace

Dims result_shape(const Dims& a, const Dims& b) {
  if (a.rank() == 0 || b.rank() == 0) {
    fail(a.rank() == 0 ? "a" : "b", " is a scalar; give it at least one dimension, or use alpha");
  }
  const Index a_depth = size_from_end(a, 1);
  const Index b_depth = size_from_end(b, b.rank() == 1 ? 1 : 2);
  if (a_depth != b_depth) {
    fail("a has shape ", a, " and b has shape ", b, ": a has ", a_depth, " columns but b has ",
         b_depth, " rows; make them equal, or transpose an operand");
  }
  Dims result;
  for (int from_end = std::max(a.rank(), b.rank()); from_end > 2; --from_end) {
    const Index a_size = size_from_end(a, from_end);
    const Index b_size = size_from_end(b, from_end);
    if (a_size != b_size && a_size != 1 && b_size != 1) {
      fail("a has shape ", a, " and b has shape ", b, ": batch sizes ", a_size, " and ", b_size,
           " do not broadcast; make them equal, or one of them 1");
    }
    result.push_back(a_size == 1 ? b_size : a_size);
  }
  if (a.rank() > 1) result.push_back(size_from_end(a, 2));
  if (b.rank() > 1) result.push_back(size_from_end(b, 1));
  return result;
}

Type result_type(Type a, Type b) {
  if (is_integer(a) && is_integer(b)) return Type::i32;
  return is_wide_float(a) && (bits_of(b) < bits_of(a) || b == a) ? a : accumulator_of(a, b);
}

Type result_type(const ConstView& a, const ConstView& b, const Options& options) {
  const Type type = result_type(a.type(), b.type());
  const auto scaled = [](const ConstView& operand) {
    const Quantization quantization = operand.quantization();
    return quantization.scale || quantization.global_scale;
  };
  const bool leaves_integers =
      scaled(a) || scaled(b) || options.alpha != 1 || (options.beta != 0 && options.beta != 1) ||
      (options.bias && !is_integer(options.bias->type())) || !options.post_ops.empty() ||
      options.out_scale || !is_whole(options.out_zero_point);
  return type == Type::i32 && leaves_integers ? Type::f32 : type;
}

bool reads_old_output(const Options& options) {
  for (std::size_t index = 0; index < options.post_ops.size(); ++index) {
    if (options.post_ops[index].op == Op::sum) return true;
  }
  return options.beta != 0;
}

Dims grouped_result_shape(const Dims& a, const Dims& weights) {
  const Dims shape = result_shape(a, weights);
  return shape.rank() == 3 ? Dims{shape[1], shape[2]} : shape;
}

void require_result_shape(const Dims& a, const Dims& b, const Dims& c) {
  const bool plain_matrices = a.rank() == 2 && b.rank() == 2 && c.rank() == 2;
  if (plain_matrices && a[1] == b[0] && c[0] == a[0] && c[1] == b[1]) return;
  if (const Dims expected = result_shape(a, b); c != expected) {
    fail("c has shape ", c, " but the product of ", a, " and ", b, " has shape ", expected,
         "; give c that shape");
  }
}

bool is_whole(const Parameter& parameter) {
  if (const double* number = parameter.number())
    return *number == std::floor(*number) && std::fabs(*number) < 0x1p31;
  return parameter.tensor() == nullptr || is_integer(parameter.tensor()->type());
}

bool broadcasts(const Dims& shape, const Dims& target) {
  for (int from_end = 1; from_end <= shape.rank(); ++from_end) {
    const Index size = size_from_end(shape, from_end);
    if (size != 1 && size != size_from_end(target, from_end)) return false;
  }
  return true;
}

}  // namespace tilemul
