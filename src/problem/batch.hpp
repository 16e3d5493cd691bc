// Leaving a problem as few batch axes as possible.
#pragma once

#include "problem/problem.hpp"

namespace tilemul {

/// Drops axes of size 1, and joins neighbours over which every tensor steps evenly.
void merge_batch_axes(Problem& problem);

/// A batch of A against one B is one taller product, which reads B once.
void fold_batch_into_rows(Problem& problem);

}  // namespace tilemul
