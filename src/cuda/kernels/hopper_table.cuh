// What the tables of the persistent and the light kernels for sm_90a have in common.
#pragma once

#include <vector>

#include "cuda/kernels/hopper_loops.cuh"

namespace tilemul::cuda::hopper {

/// Calls `visit(warpgroups, columns)` for each block that a function for `Columns` takes.
template <int Columns, class Visit>
void for_each_block(Math math, const Visit& visit) {
  const int narrowest = narrowest_for(Columns, math == Math::float8);
  for (const int warpgroups : {1, 2}) {
    for (int columns = Columns; columns >= narrowest; columns -= column_step)
      visit(warpgroups, columns);
  }
}

/// What `add(arithmetic, kernels, math)` adds for each math. The caller keeps it for good.
template <class Add>
const std::vector<Kernel>& table_of(const Add& add) {
  auto& kernels = *new std::vector<Kernel>();
  for (const Math math : {Math::f16, Math::bf16, Math::tf32}) add(Floats{}, kernels, math);
  add(Bytes{}, kernels, Math::bytes);
  add(Float8s{}, kernels, Math::float8);
  return kernels;
}

}  // namespace tilemul::cuda::hopper
