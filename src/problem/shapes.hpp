// NumPy's rules for the shapes of a product.
#pragma once

#include "base/text.hpp"
#include "format/matrix.hpp"
#include "tilemul/parameter.hpp"

namespace tilemul {

/// Throws, naming the mismatch, unless `c` is the shape of the product of `a` and `b`.
void require_result_shape(const Dims& a, const Dims& b, const Dims& c);

/// Whether a parameter is absent, or holds only what an i32 could.
bool is_whole(const Parameter& parameter);

/// Whether, counted from the end, each size of `shape` is 1 or the target's.
bool broadcasts(const Dims& shape, const Dims& target);

/// Throws unless a bias or the like is plain and broadcasts to `c`. Only then is `name` called.
template <class Name>
void require_plain_addend(const ConstView& tensor, const Dims& c, const Name& name) {
  if (is_packed(tensor.layout())) fail(name(), " is packed; pass a plain view");
  if (tensor.is_quantized()) fail(name(), " is quantized; convert it to a plain tensor");
  if (!broadcasts(tensor.shape(), c)) {
    fail(name(), " has shape ", tensor.shape(), ", which does not broadcast to the result's shape ",
         c, "; counted from the end, each of its sizes must be 1 or the result's");
  }
}

}  // namespace tilemul
