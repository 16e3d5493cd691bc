// Where the elements of any tensor lie, in one form that a kernel evaluates without branches.
#pragma once

#include <array>
#include <cstddef>

#include "base/arithmetic.hpp"
#include "tilemul/dims.hpp"
#include "tilemul/types.hpp"

namespace tilemul {

/// One number for each batch axis, innermost first.
using PerBatchAxis = std::array<Index, max_rank - 2>;

struct Batch {
  int rank;
  PerBatchAxis sizes;

  [[nodiscard]] constexpr Index count() const {
    Index items = 1;
    for (int axis = 0; axis < rank; ++axis) items *= sizes[axis];
    return items;
  }

  [[nodiscard]] constexpr Index offset(const PerBatchAxis& strides, Index item) const {
    Index total = 0;
    for (int axis = 0; item != 0; ++axis) {
      const Index outer = axis + 1 == rank ? 0 : item / sizes[axis];
      total += (item - (outer * sizes[axis])) * strides[axis];
      item = outer;
    }
    return total;
  }
};

/// Offsets count nibbles, the size of the smallest element.
struct Axis {
  /// How many positions share an element.
  Index block = 1;
  /// Elements lie `inner` apart in groups of 2 to the `shift`, and the groups `outer` apart.
  Index outer = 0;
  int inner = 0;
  int shift = 0;

  [[nodiscard]] constexpr bool is_broadcast() const { return outer == 0 && inner == 0; }
  [[nodiscard]] constexpr bool is_contiguous(int bits) const {
    return block == 1 && shift == 0 && 4 * outer == bits;
  }

  [[nodiscard]] constexpr Index offset(Index position) const {
    if (block != 1) position /= block;
    return ((position >> shift) * outer) +
           ((static_cast<int>(position) & ((1 << shift) - 1)) * inner);
  }
};

/// A batch of matrices or, without data, one number.
struct Elements {
  const std::byte* data;
  double number;
  Axis rows;
  Axis columns;
  /// In bytes.
  PerBatchAxis batch;
  Type type;
  std::uint8_t bits;
  /// If not, `number` is the one that would change nothing.
  bool is_given;

  /// In nibbles from `data`.
  [[nodiscard]] constexpr Index row_offset(const Batch& axes, Index item, Index row) const {
    return (2 * axes.offset(batch, item)) + rows.offset(row);
  }
};

}  // namespace tilemul
