// A tensor together with whatever keeps its memory alive.
#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "tilemul/view.hpp"

namespace tilemul::io {

using Bytes = std::span<const std::byte>;

struct Array {
  std::shared_ptr<const void> storage;
  ConstView view;
};

/// A contiguous, row-major, writable tensor. It starts as zeros.
class OwnedArray {
 public:
  OwnedArray(Type type, const Dims& shape);
  /// A copy of `source`, whatever its strides.
  explicit OwnedArray(const ConstView& source);

  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] std::span<std::byte> bytes() const { return {storage_.get(), size_}; }
  [[nodiscard]] Array shared() const { return {storage_, view_}; }

 private:
  std::size_t size_;
  std::shared_ptr<std::byte> storage_;
  View view_;
};

std::size_t element_bytes(Type type);

/// The size of a contiguous tensor. Throws if the shape is negative or too large.
std::size_t byte_size(Type type, const Dims& shape);

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace tilemul::io
