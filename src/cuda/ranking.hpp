// The choice among the kernels that can take a product, and among the ways of sharing its last
// wave.
#pragma once

#include <vector>

#include "cuda/gpu.hpp"
#include "tilemul/options.hpp"

namespace tilemul::cuda {

/// The kernels of one kind, which would all see the product alike.
struct Family {
  Kind kind;
  Load load;
  /// For Hopper's: the most columns of a block, and whether its B allows any multiple of 16.
  int widest;
  bool allows_any_width;

  friend bool operator==(const Family&, const Family&) = default;
};

/// All that the choice depends on.
struct Contest {
  std::vector<Family> families;
  int device;
  /// Zero lets the ranking choose.
  int blocks;
  Schedule schedule;
  Index chunk_depth;

  friend bool operator==(const Contest&, const Contest&) = default;
};

struct Choice {
  std::size_t family;
  const LoadedKernel* kernel;
  WorkSplit split;
};

std::vector<Choice> all_choices(const Contest& contest, const Gpu& gpu);

/// The contest has a kernel. The latest results are remembered, since ranking takes longer than a
/// small product.
Choice best_choice(const Contest& contest, const Gpu& gpu);

/// Of one partial sum of a tile.
Index slot_bytes(const Kernel& kernel);
/// The most partial sums that one worker publishes.
Index slots_for(const WorkSplit& split);

}  // namespace tilemul::cuda
