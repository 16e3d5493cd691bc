// Runs a tiled plan.
#pragma once

#include <cstddef>
#include <span>

#include "cpu/plan/tiled_plan.hpp"
#include "tilemul/executor.hpp"

namespace tilemul::cpu {

/// `variants` share one tiling and workspace, and run from the fewest rows to the most. A null
/// executor is the default one, and a null workspace is borrowed from the pool.
void run_tiled(std::span<const TiledPlan* const> variants, const Pointers& data, Executor* executor,
               std::byte* workspace);

}  // namespace tilemul::cpu
