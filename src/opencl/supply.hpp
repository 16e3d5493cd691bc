// How an operand reaches the product's kernel: where it lies, or as a copy in panels.
#pragma once

#include <optional>

#include "opencl/task.hpp"

namespace tilemul::opencl {

/// The sums that one team keeps in registers: `rows` by `strips` times `width`.
struct Shape {
  int rows;
  int strips;
  int width;

  [[nodiscard]] int columns() const { return strips * width; }
};

struct Supply {
  /// Its lines along K. A copy has neither buffer nor offset yet.
  Array array;
  /// How many lines may be read, and for a copy how many k, padding included.
  Index lines;
  Index depth;
  /// Zero if it is read in place.
  Index copy_bytes;
  /// Whether each line is contiguous.
  bool is_along_k;

  [[nodiscard]] bool is_copied() const { return copy_bytes > 0; }
  [[nodiscard]] int interleave() const { return 1 << array.columns.shift; }
};

/// The kernel that an operand is supplied to, and its side there.
struct Consumer {
  const DeviceTraits& target;
  const Arithmetic& arithmetic;
  Shape shape;
  bool is_left;
  Index k;
};

/// Whether neighbours along K are nearer in memory than neighbouring lines are.
bool runs_along_k(const Array& lines);

std::optional<Supply> supply_in_place(const TaskOperand& operand, const Consumer& consumer,
                                      const Placer& placer);
Supply supply_by_copy(const TaskOperand& operand, const Consumer& consumer);

}  // namespace tilemul::opencl
