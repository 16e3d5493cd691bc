// Runs a tiled plan.
#pragma once

#include <cstddef>

#include "cpu/tiled_plan.hpp"
#include "tilemul/executor.hpp"

namespace tilemul::cpu {

/// A null executor is the default one, and a null workspace is borrowed from the pool.
void run_tiled(const TiledPlan& plan, const Pointers& data, Executor* executor,
               std::byte* workspace);

}  // namespace tilemul::cpu
