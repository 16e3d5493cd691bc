// Running a caller's tile kernel.
#pragma once

#include "opencl/queue.hpp"

namespace tilemul::opencl {

void launch_tiles(Queue& queue, const tile::Grid& grid, const tile::SourceKernel& kernel,
                  const tile::LaunchOptions& options);

}  // namespace tilemul::opencl
