// A tensor together with whatever keeps its memory alive.
#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "tilemul/view.hpp"

namespace tilemul::io {

using Bytes = std::span<const std::byte>;

inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The view may be quantized or packed.
struct Array {
  std::shared_ptr<const void> storage;
  ConstView view;
};

/// A contiguous, writable tensor. It starts as zeros.
class OwnedArray {
 public:
  OwnedArray(Type type, const Dims& shape, Layout layout = Layout::strided);
  /// A copy of `source`, whatever its strides.
  explicit OwnedArray(const ConstView& source, Layout layout = Layout::strided);

  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] std::span<std::byte> bytes() const { return {storage_.get(), size_}; }
  [[nodiscard]] Array shared() const { return {storage_, view_}; }

 private:
  std::size_t size_;
  std::shared_ptr<std::byte> storage_;
  View view_;
};

/// The same bytes as another type, which only a file of integers may be read as.
Array reinterpreted(const Array& array, Type type);

/// Each element holds several codes of 4 or 8 bits, lowest first, along the last axis.
Array codes_in_words(const Array& words, Type type);

/// Throws unless it has this shape. Bytes cannot say that a row of 4-bit codes has an odd length.
Array with_shape(const Array& array, const Dims& shape);

/// The shape of the bytes that hold a contiguous tensor of 4-bit codes.
Dims shape_of_pairs(Dims shape);

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace tilemul::io
