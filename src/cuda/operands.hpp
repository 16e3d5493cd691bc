// Which arithmetic multiplies two operands without losing a bit of either, and how each of them
// reaches the kernel.
#pragma once

#include <array>
#include <optional>

#include "backend/description.hpp"
#include "cuda/jobs.hpp"

namespace tilemul::cuda {

struct Operand : Lines {
  Operand(const Problem& problem, Role of, bool pointer_is_aligned);

  /// Whether each of its matrices starts at a multiple of 16 bytes, and its scales at one of 4.
  bool is_aligned;
};

using Operands = std::array<Operand, 2>;

struct Arithmetic {
  Math math;
  /// Whether a narrow kernel may take an operand of 8 or 4 bits, and whether it must.
  bool allows_narrow = false;
  bool needs_narrow = false;
  /// No scale or zero point changes within this many k.
  int period = narrow_depth;
};

/// Under `invariant` it looks only at what packing leaves as it is.
Arithmetic choose_arithmetic(const Problem& problem, const Operands& operands,
                             Determinism determinism);

/// What a Hopper kernel with blocks of `columns` would compute in, if it may take the product.
std::optional<Math> math_for_tma(const Problem& problem, const Operand& left, const Operand& right,
                                 const Arithmetic& usual, Determinism determinism, int columns);

bool suits_thin_kernel(const Problem& problem, const Operand& left, const Operand& right,
                       Determinism determinism);

struct Supply {
  /// Without its data, and for a staged operand without its batch.
  Feed feed;
  bool is_staged;
  /// What staging does to the codes. With none of these, and their own type, it copies them.
  bool subtracts_zero_point;
  bool applies_scale;
  bool rounds_to_tf32;
};

/// `side` is which of the kernel's own operands this is.
Supply choose_supply(const Problem& problem, const Operand& operand, Kind kind, Role side);

}  // namespace tilemul::cuda
