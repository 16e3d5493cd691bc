// One worker's loop over the slabs of a batch.
#pragma once

#include "cpu/plan/plan.hpp"

namespace tilemul::cpu {

/// Computes these `products` of a plan that goes by slabs. `scratch` is the worker's own.
void multiply_slabs(const Plan& plan, const Problem& problem, const Pointers& data, Range products,
                    std::byte* scratch);

}  // namespace tilemul::cpu
