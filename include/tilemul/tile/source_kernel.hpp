// A tile kernel as OpenCL takes it: its text, and its arguments as bytes. Not part of the
// interface.
#pragma once

#include <cstddef>
#include <span>

#include "tilemul/tile/matrix.hpp"

namespace tilemul::tile {

struct SourceArgument {
  /// The name of a number's type in OpenCL C, or null for a pointer.
  const char* type;
  /// The number's address, or the pointer itself.
  const void* value;
  std::size_t bytes;
};

struct SourceKernel {
  const char* name;
  const char* file;
  std::span<const SourceArgument> arguments;
};

TILEMUL_API void launch_on_opencl(const Grid& grid, const SourceKernel& kernel,
                                  const LaunchOptions& options);

}  // namespace tilemul::tile
