// Making and rearranging views. A view that exists has a known type and offsets that fit 64 bits.
#include "tilemul/view.hpp"

#include <cstdlib>
#include <utility>

#include "base/text.hpp"
#include "format/matrix.hpp"
#include "format/traits.hpp"

namespace tilemul {
namespace {

// Far above any address space, and low enough that sums of a few offsets cannot overflow.
constexpr Index largest_extent = Index{1} << 58;

Index element_size(Type type) { return is_known(type) ? size_of(type) : bits_of(type); }

bool multiply_within_limit(Index left, Index right, Index& product) {
  return !__builtin_mul_overflow(left, right, &product) && product <= largest_extent &&
         product >= -largest_extent;
}

/// Returns `count` times the size of `axis`, counting an empty axis as 1.
Index grow(Index count, const Dims& shape, int axis) {
  if (shape[axis] < 0) fail("shape ", shape, " has a negative size; sizes must be 0 or more");
  if (!multiply_within_limit(count, std::max<Index>(shape[axis], 1), count)) {
    fail("shape ", shape, " is too large to address; check its sizes");
  }
  return count;
}

}  // namespace

// These copy number by number: the caller has just written them so, and a wider read would stall.
ConstView::ConstView(const void* data, Type type, const Dims& shape)
    : ConstView(Dims::Unset{shape.rank()}, data, type) {
  Index stride = element_size(type);
  // An ordinary matrix cannot overflow, and a tiny product would notice the checks.
  if (shape.rank() == 2 && static_cast<std::uint64_t>(shape[0] | shape[1]) < (1U << 26U)) {
    shape_[0] = shape[0];
    shape_[1] = shape[1];
    byte_strides_[0] = shape[1] * stride;
    byte_strides_[1] = stride;
    return;
  }
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    shape_[axis] = shape[axis];
    byte_strides_[axis] = stride;
    stride = grow(stride, shape, axis);
  }
}

ConstView::ConstView(const void* data, Type type, const Dims& shape, const Dims& strides)
    : ConstView(Dims::Unset{shape.rank()}, data, type) {
  set_axes(shape, strides, element_size(type));
}

ConstView::ConstView(const void* data, Type type, const Dims& shape, const ByteStrides& strides)
    : ConstView(Dims::Unset{shape.rank()}, data, type) {
  element_size(type);
  set_axes(shape, strides.values, 1);
}

void ConstView::set_axes(const Dims& shape, const Dims& strides, Index stride_unit) {
  if (strides.rank() != shape.rank()) {
    fail("shape ", shape, " has ", shape.rank(), " axes but strides ", strides, " has ",
         strides.rank(), "; give one stride per axis");
  }
  Index count = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    count = grow(count, shape, axis);
    shape_[axis] = shape[axis];
    Index reach = 0;
    if (!multiply_within_limit(strides[axis], stride_unit, byte_strides_[axis]) ||
        !multiply_within_limit(byte_strides_[axis], shape[axis], reach)) {
      fail("strides ", strides, " of shape ", shape, " are too large to address; check them");
    }
  }
}

ConstView ConstView::transposed() const noexcept {
  ConstView result = *this;
  if (const int last = rank() - 1; last >= 1) {
    std::swap(result.shape_[last - 1], result.shape_[last]);
    std::swap(result.byte_strides_[last - 1], result.byte_strides_[last]);
    result.layout_ = tilemul::transposed(layout_);
  }
  return result;
}

ConstView ConstView::permuted(const Dims& order) const {
  if (layout_ != Layout::strided) fail("a packed operand cannot be permuted; permute, then pack");
  ConstView result = *this;
  for (int axis = 0; axis < std::max(rank(), order.rank()); ++axis) {
    if (order.rank() != rank() || order[axis] < 0 || order[axis] >= rank() ||
        std::ranges::count(order, order[axis]) != 1) {
      fail("order ", order, " does not permute shape ", shape_, "; name each axis once");
    }
    result.shape_[axis] = shape_[static_cast<int>(order[axis])];
    result.byte_strides_[axis] = byte_strides_[static_cast<int>(order[axis])];
  }
  return result;
}

void ConstView::require_within(std::size_t size) const {
  if (layout_ != Layout::strided) fail("a packed operand owns its storage; it needs no check");
  Index before = 0;
  Index after = size_of(type_);
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape_[axis] == 0) return;
    (byte_strides_[axis] < 0 ? before : after) +=
        std::abs(byte_strides_[axis]) * (shape_[axis] - 1);
  }
  if (before > 0) {
    fail("a view of shape ", shape_, " reaches ", before,
         " bytes before its container; with negative strides, pass a pointer to element 0");
  }
  if (std::cmp_greater(after, size)) {
    fail("a view of shape ", shape_, " needs ", after, " bytes but its container has ", size,
         "; resize the container or correct the shape");
  }
}

std::string to_string(const Dims& dims) {
  std::string result = "[";
  for (int axis = 0; axis < dims.rank(); ++axis) {
    if (axis > 0) result += ", ";
    result += std::to_string(dims[axis]);
  }
  return result + "]";
}

}  // namespace tilemul
