// An optional argument that is a number or a tensor.
#pragma once

#include <optional>

#include "tilemul/view.hpp"

namespace tilemul {

/// Nothing, a number, or a view. Written as `0.5` or `tilemul::view(scales, {1, n})`.
class Parameter {
 public:
  constexpr Parameter(std::nullopt_t /*nothing*/ = std::nullopt) noexcept {}
  constexpr Parameter(double number) noexcept : number_(number) {}
  Parameter(const ConstView& tensor) noexcept : tensor_(tensor) {}

  constexpr explicit operator bool() const noexcept { return number_ || tensor_; }
  /// Each is null unless that is what the parameter holds.
  [[nodiscard]] const double* number() const noexcept { return number_ ? &*number_ : nullptr; }
  [[nodiscard]] const ConstView* tensor() const noexcept { return tensor_ ? &*tensor_ : nullptr; }

 private:
  std::optional<double> number_;
  std::optional<ConstView> tensor_;
};

}  // namespace tilemul
