// How long a recipe should take.
#pragma once

#include "opencl/recipe.hpp"

namespace tilemul::opencl {

struct Candidate {
  const DeviceTraits& target;
  const Arithmetic& arithmetic;
  const Recipe& recipe;
  /// The left one, then the right one.
  std::array<const TaskOperand*, 2> operands;
  Index items;
  Index k;
};

/// The work-groups that the device runs at once.
int resident_groups(const DeviceTraits& target);

/// Only the order of the results matters.
double cycles_of(const Candidate& candidate);

}  // namespace tilemul::opencl
