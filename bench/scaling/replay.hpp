// Replays a real plan, worker by worker, through the cost model: an estimate for machines with
// more cores than we have. It counts staging, publishing, folding, the epilogue and the start of
// each phase. It does not model a shortage of memory bandwidth, or NUMA.
#pragma once

#include "base/arithmetic.hpp"
#include "tilemul/options.hpp"

namespace tilemul::scaling {

/// An f32 product with a row-major output.
struct Shape {
  Index m;
  Index n;
  Index k;
  bool a_transposed;
  bool b_transposed;
};

struct Estimate {
  /// From the call to its return.
  double cycles;
  /// The part of that spent after the last multiplication, or starting phases.
  double fold_cycles;
  Index tiles;
  Index shared_tiles;
  Index workspace_bytes;
};

/// Plans for the fastest kernels that this CPU runs.
Estimate replay(const Shape& shape, int workers);

/// One worker's time, over `workers` times theirs.
double efficiency(const Shape& shape, int workers);

}  // namespace tilemul::scaling
