// Making and rearranging views. A view that exists has a known type and offsets that fit 64 bits.
#include "tilemul/view.hpp"

#include <cstdlib>
#include <utility>

#include "base/text.hpp"
#include "format/matrix.hpp"
#include "format/traits.hpp"
#include "tilemul/quantized.hpp"

namespace tilemul {
namespace {

// Far above any address space, and low enough that sums of a few offsets cannot overflow.
constexpr Index largest_extent = Index{1} << 58;

Index element_size(Type type) { return is_known(type) ? size_of(type) : bits_of(type); }

bool multiply_within_limit(Index left, Index right, Index& product) {
  return !__builtin_mul_overflow(left, right, &product) && product <= largest_extent &&
         product >= -largest_extent;
}

/// Returns `count` times a size of `shape`, counting an empty axis as 1.
Index grow(Index count, const Dims& shape, Index size) {
  if (size < 0) fail("shape ", shape, " has a negative size; sizes must be 0 or more");
  if (!multiply_within_limit(count, std::max<Index>(size, 1), count)) {
    fail("shape ", shape, " is too large to address; check its sizes");
  }
  return count;
}

}  // namespace

ConstView::ConstView(const void* data, Type type, const Dims& shape, Layout layout)
    : ConstView(Dims::Unset{shape.rank()}, data, type) {
  if (layout != Layout::strided && layout != Layout::nz && layout != Layout::zn) {
    fail("layout number ", static_cast<int>(layout), " cannot be asked for; use strided, nz or zn");
  }
  if (layout != Layout::strided && shape.rank() < 2) {
    fail("shape ", shape, " cannot be laid out as NZ or ZN; give it at least two dimensions");
  }
  set_contiguous(shape, layout);
}

void ConstView::set_contiguous(const Dims& shape, Layout layout) {
  Index stride = element_size(type_);
  Index count = 1;
  for (int axis = 0; axis < rank(); ++axis) {
    count = grow(count, shape, shape[axis]);
    shape_[axis] = shape[axis];
  }
  int axis = rank() - 1;
  if (layout != Layout::strided) {
    const int cut = layout == Layout::nz ? axis : axis - 1;
    const int whole = layout == Layout::nz ? axis - 1 : axis;
    byte_strides_[whole] = fractal_bytes;
    byte_strides_[cut] = grow(fractal_bytes, shape, round_up(shape[whole], fractal_rows));
    stride = grow(byte_strides_[cut], shape, ceil_div(shape[cut], block_width(type_, layout)));
    layout_ = layout;
    axis -= 2;
  } else if (traits(type_).bits == 4 && axis >= 0) {
    byte_strides_[axis] = 1;
    stride = grow(1, shape, ceil_div(shape[axis--], 2));
    layout_ = Layout::column_pairs;
  }
  for (; axis >= 0; --axis) {
    byte_strides_[axis] = stride;
    stride = grow(stride, shape, shape[axis]);
  }
}

void ConstView::set_strided(const Dims& shape, const Dims& strides) {
  set_axes(shape, strides, element_size(type_));
  if (traits(type_).bits == 4) pair_codes();
}

/// Turns strides of half bytes into strides of bytes.
void ConstView::pair_codes() {
  const Dims halves = byte_strides_;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (halves[axis] == 1 && shape_[axis] > 1 && axis >= rank() - 2 && layout_ == Layout::strided) {
      layout_ = axis == rank() - 1 ? Layout::column_pairs : Layout::row_pairs;
    } else if (halves[axis] % 2 == 0 || shape_[axis] <= 1) {
      byte_strides_[axis] /= 2;
    } else {
      fail("strides ", halves, " would start ", name_of(type_), " rows inside a byte; make them ",
           "even, except for a 1 on one of the last two axes");
    }
  }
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
    count = grow(count, shape, shape[axis]);
    shape_[axis] = shape[axis];
    Index reach = 0;
    if (!multiply_within_limit(strides[axis], stride_unit, byte_strides_[axis]) ||
        !multiply_within_limit(byte_strides_[axis], shape[axis], reach)) {
      fail("strides ", strides, " of shape ", shape, " are too large to address; check them");
    }
  }
}

ConstView ConstView::transposed_in_general() const noexcept {
  ConstView result = *this;
  if (const int last = rank() - 1; last >= 1) {
    std::swap(result.shape_[last - 1], result.shape_[last]);
    std::swap(result.byte_strides_[last - 1], result.byte_strides_[last]);
    result.layout_ = tilemul::transposed(layout_);
    result.quantization_transposed_ = !quantization_transposed_;
  }
  return result;
}

Quantization ConstView::quantization() const {
  if (quantization_ == nullptr) return {};
  Quantization result = *quantization_;
  if (!quantization_transposed_) return result;
  for (Parameter* parameter : {&result.scale, &result.zero_point, &result.global_scale}) {
    if (const ConstView* tensor = parameter->tensor()) *parameter = tensor->transposed();
  }
  std::swap(result.block.rows, result.block.columns);
  return result;
}

ConstView ConstView::codes() const noexcept {
  ConstView result = *this;
  result.quantization_ = nullptr;
  return result;
}

ConstView ConstView::permuted(const Dims& order) const {
  if (is_packed(layout_)) fail("a packed operand cannot be permuted; permute, then pack");
  if (is_quantized()) fail("a quantized operand cannot be permuted; permute its codes and scales");
  ConstView result = *this;
  for (int axis = 0; axis < std::max(rank(), order.rank()); ++axis) {
    if (order.rank() != rank() || order[axis] < 0 || order[axis] >= rank() ||
        std::ranges::count(order, order[axis]) != 1) {
      fail("order ", order, " does not permute shape ", shape_, "; name each axis once");
    }
    result.shape_[axis] = shape_[static_cast<int>(order[axis])];
    result.byte_strides_[axis] = byte_strides_[static_cast<int>(order[axis])];
  }
  if (layout_ == Layout::strided) return result;
  // The axis that is cut into blocks must stay in the matrix, and with NZ or ZN so must the other.
  const int last = rank() - 1;
  const int cut = cuts_columns(layout_) ? last : last - 1;
  const auto stays = [&](int axis) { return order[last] == axis || order[last - 1] == axis; };
  if (rank() > 1 && (!stays(cut) || (!is_paired(layout_) && !stays((2 * last) - 1 - cut)))) {
    fail("order ", order, " moves a blocked or 4-bit axis of shape ", shape_,
         " into the batch; convert it to plain strides first");
  }
  if (order[cut] != cut) result.layout_ = tilemul::transposed(layout_);
  return result;
}

void ConstView::require_within(std::size_t size) const {
  if (is_packed(layout_)) fail("a packed operand owns its storage; it needs no check");
  const Range extent = extent_of(*this);
  const Index before = -extent.begin;
  const Index after = extent.end;
  if (before > 0) {
    fail("a view of shape ", shape_, " reaches ", before,
         " bytes before its container; with negative strides, pass a pointer to element 0");
  }
  if (std::cmp_greater(after, size)) {
    fail("a view of shape ", shape_, " needs ", after, " bytes but its container has ", size,
         "; resize the container or correct the shape");
  }
}

Range extent_of(const ConstView& view) {
  const Dims& shape = view.shape();
  if (std::ranges::count(shape, 0) > 0) return {};
  const Layout layout = view.layout();
  const int cut = layout == Layout::strided ? -1 : view.rank() - (cuts_columns(layout) ? 1 : 2);
  const bool in_blocks = layout != Layout::strided && !is_paired(layout);
  Range extent{0, in_blocks ? view.byte_strides()[cut] : size_of(view.type())};
  for (int axis = 0; axis < view.rank() - (in_blocks ? 2 : 0); ++axis) {
    const Index steps = (axis == cut ? ceil_div(shape[axis], 2) : shape[axis]) - 1;
    const Index reach = steps * view.byte_strides()[axis];
    (reach < 0 ? extent.begin : extent.end) += reach;
  }
  if (in_blocks) {
    extent.end += (shape[cut] - 1) / block_width(view.type(), layout) * view.byte_strides()[cut];
  }
  return extent;
}

std::size_t storage_bytes(Type type, const Dims& shape, Layout layout) {
  return static_cast<std::size_t>(extent_of(ConstView(nullptr, type, shape, layout)).end);
}

[[gnu::cold]] std::string to_string(const Dims& dims) {
  std::string result = "[";
  for (int axis = 0; axis < dims.rank(); ++axis) {
    if (axis > 0) result += ", ";
    result += std::to_string(dims[axis]);
  }
  return result + "]";
}

}  // namespace tilemul
