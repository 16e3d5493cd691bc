// Cutting a product into blocks, each of which fits the device's largest allocation.
#pragma once

#include <functional>

#include "opencl/windows.hpp"

namespace tilemul::opencl {

struct ProductBlock {
  int batch_rank;
  Items items;
  Range rows;
  Range columns;
  Range depth;
};

ProductBlock whole_block(const Batch& batch, Index m, Index n, Index k);

/// The first block. K is cut only at multiples of `depth_unit`, and if that is zero not at all.
/// With floats of `float_bytes`, each of a block's tensors and its least workspace fit the budget.
ProductBlock first_block(ProductBlock whole, Index depth_unit, Index float_bytes, Index budget);

/// The blocks of one part of C follow each other, in order of K.
void for_each_block(const ProductBlock& whole, const ProductBlock& first,
                    const std::function<void(const ProductBlock&)>& visit);

}  // namespace tilemul::opencl
