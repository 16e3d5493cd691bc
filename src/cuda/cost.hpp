// The cost model, in cycles. Its rates come from NVIDIA's documents, and have not been measured.
#pragma once

#include "cuda/gpu.hpp"

namespace tilemul::cuda {

/// A product as one kernel would see it.
struct Load {
  Index rows;
  Index columns;
  Index depth;
  /// Of one k of one line.
  double a_bytes;
  double b_bytes;
  bool has_contiguous_output;
};

double cycles_of_product(const Gpu& gpu, const LoadedKernel& kernel, const Load& load,
                         const WorkSplit& split, Index chunk_depth);

double cycles_of_staging(const Gpu& gpu, double elements);

}  // namespace tilemul::cuda
