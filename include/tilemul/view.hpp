// Views: a pointer, a type, a shape and strides. A view never owns memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ranges>
#include <type_traits>

#include "tilemul/dims.hpp"
#include "tilemul/types.hpp"

namespace tilemul {

/// How the last two axes lie in memory. Every layout after the first cuts one of them into blocks,
/// and that axis's stride is from one block to the next.
enum class Layout : std::uint8_t {
  /// A 4-bit code is the low half of its byte.
  strided,
  /// Only `pack` makes panels.
  column_panels,
  row_panels,
  /// Blocks of columns 32 bytes wide, each padded with zeros to a multiple of 16 rows.
  nz,
  /// The transpose of `nz`.
  zn,
  /// The 4-bit codes of two columns, or of two rows, share a byte. The first is the low half.
  column_pairs,
  row_pairs,
};

struct Quantization;

/// Strides counted in bytes, for data whose steps are not whole elements.
struct ByteStrides {
  explicit ByteStrides(const Dims& strides) : values(strides) {}
  Dims values;
};

/// A read-only tensor. Strides may be negative or zero, and nothing needs to be aligned.
class TILEMUL_API ConstView {
 public:
  /// Contiguous and row-major. 4-bit codes lie two to a byte, and each row starts a new byte.
  [[gnu::always_inline]] ConstView(const void* data, Type type, const Dims& shape)
      : ConstView(Dims::Unset{shape.rank()}, data, type) {
    // An ordinary matrix cannot overflow, and a tiny product would notice the checks.
    const std::int64_t size = whole_bytes_of(type);
    if (size == 0 || shape.rank() != 2 ||
        static_cast<std::uint64_t>(shape[0] | shape[1]) >= (1U << 26U)) [[unlikely]] {
      set_contiguous(shape.used(), Layout::strided);
      return;
    }
    shape_[0] = shape[0];
    shape_[1] = shape[1];
    byte_strides_[0] = shape[1] * size;
    byte_strides_[1] = size;
  }
  /// With strides counted in elements. Those of 4-bit codes must be even, except that one of the
  /// last two may be 1.
  [[gnu::always_inline]] ConstView(const void* data, Type type, const Dims& shape,
                                   const Dims& strides)
      : ConstView(Dims::Unset{shape.rank()}, data, type) {
    const std::int64_t size = whole_bytes_of(type);
    if (size == 0 || shape.rank() != 2 || strides.rank() != 2 ||
        static_cast<std::uint64_t>(shape[0] | shape[1] | strides[0] | strides[1]) >= (1U << 26U))
        [[unlikely]] {
      set_strided(shape.used(), strides.used());
      return;
    }
    shape_[0] = shape[0];
    shape_[1] = shape[1];
    byte_strides_[0] = strides[0] * size;
    byte_strides_[1] = strides[1] * size;
  }
  /// 4-bit codes lie one to a byte.
  ConstView(const void* data, Type type, const Dims& shape, const ByteStrides& strides);
  /// Contiguous, as `nz`, `zn`, or `strided` for row-major. `storage_bytes` says how much that is.
  ConstView(const void* data, Type type, const Dims& shape, Layout layout);

  [[nodiscard]] const void* data() const noexcept { return data_; }
  [[nodiscard]] Type type() const noexcept { return type_; }
  [[nodiscard]] Layout layout() const noexcept { return layout_; }
  [[nodiscard]] int rank() const noexcept { return shape_.rank(); }
  [[nodiscard]] const Dims& shape() const noexcept { return shape_; }
  [[nodiscard]] const Dims& byte_strides() const noexcept { return byte_strides_; }
  /// Whether it was made from a `Quantized` or a `Packed` that has scales or zero points.
  [[nodiscard]] bool is_quantized() const noexcept { return quantization_ != nullptr; }
  /// Whether it was made from a `Packed` in a GPU's memory.
  [[nodiscard]] bool is_on_device() const noexcept { return is_on_device_; }
  /// Its scales and zero points, turned as this view is.
  [[nodiscard]] Quantization quantization() const;
  /// Without them.
  [[nodiscard]] ConstView codes() const noexcept;

  /// The last two axes exchanged; a vector is its own transpose.
  [[nodiscard]] ConstView transposed() const noexcept { return {Transposing{}, *this}; }
  /// Axis i of the result is axis `order[i]` of this view.
  [[nodiscard]] ConstView permuted(const Dims& order) const;
  /// Throws unless every element lies in the `size` bytes that start at `data()`.
  void require_within(std::size_t size) const;

 protected:
  struct Transposing {};
  /// It copies number by number: the caller has just written them so, and a wider read would stall.
  [[gnu::always_inline]] ConstView(Transposing /*tag*/, const ConstView& source) noexcept
      : ConstView(Dims::Unset{2}, source.data_, source.type_) {
    if (source.rank() != 2 || source.layout_ != Layout::strided) {
      *this = source.transposed_in_general();
      return;
    }
    quantization_transposed_ = !source.quantization_transposed_;
    is_on_device_ = source.is_on_device_;
    quantization_ = source.quantization_;
    shape_[0] = source.shape_[1];
    shape_[1] = source.shape_[0];
    byte_strides_[0] = source.byte_strides_[1];
    byte_strides_[1] = source.byte_strides_[0];
  }

 private:
  friend struct ViewInternals;

  ConstView(Dims::Unset axes, const void* data, Type type) noexcept
      : data_(data), type_(type), shape_(axes), byte_strides_(axes) {}
  /// Zero for the rarer types.
  static constexpr std::int64_t whole_bytes_of(Type type) noexcept {
    if (type == Type::f32 || type == Type::i32) return 4;
    if (type == Type::f16 || type == Type::bf16) return 2;
    if (type == Type::i8 || type == Type::u8) return 1;
    return type == Type::f64 ? 8 : 0;
  }
  [[nodiscard]] ConstView transposed_in_general() const noexcept;
  void set_axes(const Dims& shape, const Dims& strides, std::int64_t stride_unit);
  void set_contiguous(const Dims& shape, Layout layout);
  void set_strided(const Dims& shape, const Dims& strides);
  void pair_codes();

  const void* data_;
  Type type_;
  Layout layout_ = Layout::strided;
  bool quantization_transposed_ = false;
  bool is_on_device_ = false;
  const Quantization* quantization_ = nullptr;
  Dims shape_;
  Dims byte_strides_;
};

/// A tensor that may be written.
class View : public ConstView {
 public:
  View(void* data, Type type, const Dims& shape) : ConstView(data, type, shape) {}
  View(void* data, Type type, const Dims& shape, const Dims& strides)
      : ConstView(data, type, shape, strides) {}
  View(void* data, Type type, const Dims& shape, const ByteStrides& strides)
      : ConstView(data, type, shape, strides) {}
  View(void* data, Type type, const Dims& shape, Layout layout)
      : ConstView(data, type, shape, layout) {}

  [[nodiscard]] void* data() const noexcept { return const_cast<void*>(ConstView::data()); }
  [[nodiscard]] View transposed() const noexcept { return {Transposing{}, *this}; }
  [[nodiscard]] View permuted(const Dims& order) const { return View(ConstView::permuted(order)); }

 private:
  friend struct ViewInternals;

  explicit View(const ConstView& writable) : ConstView(writable) {}
  View(Transposing tag, const View& source) noexcept : ConstView(tag, source) {}
};

/// The bytes that a contiguous tensor takes, padding included.
TILEMUL_API std::size_t storage_bytes(Type type, const Dims& shape,
                                      Layout layout = Layout::strided);

template <Element T>
using ViewOf = std::conditional_t<std::is_const_v<T>, ConstView, View>;

/// A contiguous row-major tensor.
template <Element T>
ViewOf<T> view(T* data, const Dims& shape) {
  return {data, type_of<T>, shape};
}

/// A tensor with strides counted in elements; `data` points at index 0 of every axis.
template <Element T>
ViewOf<T> view(T* data, const Dims& shape, const Dims& strides) {
  return {data, type_of<T>, shape, strides};
}

/// A container or span whose elements outlive the expression that names it.
template <class Range>
concept ElementRange =
    std::ranges::contiguous_range<Range> && std::ranges::borrowed_range<Range> &&
    !std::is_array_v<std::remove_reference_t<Range>> && Element<std::ranges::range_value_t<Range>>;

/// A view of a container, checked against its size.
template <ElementRange Range>
auto view(Range&& elements, const Dims& shape) {
  auto result = view(std::ranges::data(elements), shape);
  result.require_within(std::ranges::size(elements) * sizeof(*std::ranges::data(elements)));
  return result;
}

template <ElementRange Range>
auto view(Range&& elements, const Dims& shape, const Dims& strides) {
  auto result = view(std::ranges::data(elements), shape, strides);
  result.require_within(std::ranges::size(elements) * sizeof(*std::ranges::data(elements)));
  return result;
}

}  // namespace tilemul
