// Replays a real plan, worker by worker, through the cost model: an estimate for machines with
// more cores than we have. It counts staging, publishing, folding, the epilogue and the start of
// each phase. It does not model a shortage of memory bandwidth, or NUMA.
#pragma once

#include "base/arithmetic.hpp"
#include "tilemul/options.hpp"

namespace tilemul::scaling {

/// A product with a row-major output.
struct Shape {
  Index m;
  Index n;
  Index k;
  bool a_transposed;
  bool b_transposed;
  Type a = Type::f32;
  Type b = Type::f32;
  /// If not zero, B is packed. Past 1, it also has an f16 scale for each group of this many k.
  Index packed_group = 0;
};

struct Estimate {
  /// From the call to its return.
  double cycles;
  /// The part of that spent after the last multiplication, or starting phases.
  double fold_cycles;
  /// The workers' mean time in multiplying, over the longest.
  double balance;
  /// How many times each element of an operand is copied into a buffer.
  double a_stagings;
  double b_stagings;
  Index tiles;
  Index shared_tiles;
  Index workspace_bytes;
};

/// Plans for the fastest kernels that this CPU runs.
Estimate replay(const Shape& shape, int workers);

/// One worker's time, over `workers` times theirs.
double efficiency(const Shape& shape, int workers);

}  // namespace tilemul::scaling
