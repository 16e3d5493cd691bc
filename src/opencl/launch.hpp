// Queueing the kernels of one block.
#pragma once

#include "opencl/recipe.hpp"

namespace tilemul::opencl {

/// `task` has its operands as the recipe has them. `workspace` is in the device's memory.
void launch(const Task& task, const Arithmetic& arithmetic, const Recipe& recipe,
            std::byte* workspace, Queue& queue, Placer& placer);

}  // namespace tilemul::opencl
