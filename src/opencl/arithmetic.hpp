// Which instructions multiply two operands without losing a bit of either.
#pragma once

#include <array>
#include <optional>

#include "opencl/devices.hpp"
#include "problem/problem.hpp"

namespace tilemul::opencl {

/// It depends on types and scales alone, never on sizes or layouts, and so do a result's bits.
struct Arithmetic {
  /// Of the sums, or of the epilogue after an exact sum.
  Type real_type;
  bool is_exact;
  /// Whether exact sums of blocks are scaled, and then form the chains.
  bool sums_blocks;
  /// What DPAS takes A and B as; empty for vector code.
  std::optional<std::array<Type, 2>> systolic;
  /// The k of one chain, and of one slot of sums.
  Index chain_depth;
  Index span_depth;

  /// Whether zero points are taken out after the sum, rather than before it.
  [[nodiscard]] bool compensates() const { return is_exact && systolic; }
};

/// Throws if the device lacks a type, or cannot be as deterministic as is asked.
Arithmetic choose_arithmetic(const Problem& problem, Determinism determinism,
                             const DeviceTraits& target);

}  // namespace tilemul::opencl
