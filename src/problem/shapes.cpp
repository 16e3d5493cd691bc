// NumPy's rules for the shapes of a product, and the usual type of its result.
#include "problem/shapes.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "format/traits.hpp"
#include "tilemul/matmul.hpp"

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
  return bits_of(b) < bits_of(a) || b == a ? a : accumulator_of(a, b);
}

void require_result_shape(const Dims& a, const Dims& b, const Dims& c) {
  const bool plain_matrices = a.rank() == 2 && b.rank() == 2 && c.rank() == 2;
  if (plain_matrices && a[1] == b[0] && c[0] == a[0] && c[1] == b[1]) return;
  if (const Dims expected = result_shape(a, b); c != expected) {
    fail("c has shape ", c, " but the product of ", a, " and ", b, " has shape ", expected,
         "; give c that shape");
  }
}

void require_bias_shape(const Dims& bias, const Dims& c) {
  for (int from_end = 1; from_end <= bias.rank(); ++from_end) {
    const Index size = size_from_end(bias, from_end);
    if (size != 1 && size != size_from_end(c, from_end)) {
      fail("bias has shape ", bias, ", which does not broadcast to the result's shape ", c,
           "; counted from the end, each of its sizes must be 1 or the result's");
    }
  }
}

}  // namespace tilemul
