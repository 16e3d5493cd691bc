// Tensors for tests. Each lies against an unmapped page, so that a stray access faults.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "base/arithmetic.hpp"
#include "tilemul/options.hpp"

namespace tilemul::test {

using Random = std::mt19937_64;

inline Index between(Random& random, Index low, Index high) {
  return low + static_cast<Index>(random() % static_cast<std::uint64_t>(high - low + 1));
}

inline bool one_in(Random& random, Index chances) { return between(random, 1, chances) == 1; }

template <class T>
T one_of(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[between(random, 0, std::ssize(choices) - 1)];
}

/// Which end of a tensor touches the unmapped page.
enum class Guard : std::uint8_t { after, before };

struct Arrangement {
  /// Byte strides; row-major if empty.
  Dims strides = {};
  Guard guard = Guard::after;
  /// Bytes between the tensor and the unmapped page.
  Index misalignment = 0;
};

Arrangement column_major(Type type, const Dims& shape);

/// Mostly row- or column-major, and otherwise padded, stepped, reversed, permuted or misaligned.
/// An input may also repeat along an axis.
Arrangement any_arrangement(Random& random, Type type, const Dims& shape, bool is_output);

/// Copies share the memory. A 4-bit code has a byte to itself.
class Tensor {
 public:
  /// Every byte, padding included, starts as 0xFF: a NaN in all the float types.
  Tensor(Type type, const Dims& shape, const Arrangement& arrangement = {});

  [[nodiscard]] const View& view() const { return view_; }
  operator const View&() const { return view_; }

  /// Sets the elements in row-major order.
  // NOLINTBEGIN(modernize-use-nodiscard): the result is only there for chaining
  const Tensor& fill(const std::function<double(Index position)>& value) const;
  const Tensor& fill(double value) const;
  const Tensor& fill(std::initializer_list<double> values) const;
  /// Floats of mixed magnitude, so that a change in the order of a sum changes its bits, or
  /// integers over their whole range.
  const Tensor& randomize(Random& random) const;
  // NOLINTEND(modernize-use-nodiscard)

  [[nodiscard]] std::vector<double> values() const;
  /// The same strides and bytes in new memory.
  [[nodiscard]] Tensor clone() const;
  /// Empty if the elements are equal, NaN matching NaN, and the bytes between them are too.
  [[nodiscard]] std::string difference_from(const Tensor& expected) const;

 private:
  void for_each_element(const std::function<void(std::byte*)>& visit) const;

  Arrangement arrangement_;
  std::shared_ptr<std::byte> mapping_;
  std::span<std::byte> bytes_;
  View view_;
};

/// In row-major order, with any scales applied.
std::vector<double> values_of(const ConstView& view);

/// What the reference writes over a copy of `c`.
Tensor expected_product(const ConstView& a, const ConstView& b, const Tensor& c,
                        const Options& options = {});

}  // namespace tilemul::test
