// How one block is multiplied: the kernel's shape, what is copied, the tiles, and who shares them.
#pragma once

#include <string>

#include "opencl/supply.hpp"
#include "schedule/stream_k.hpp"

namespace tilemul::opencl {

/// Each part of the workspace starts at a multiple of this, which is the widest vector or more.
inline constexpr Index workspace_alignment = 256;

struct Recipe {
  bool exchanges_operands;
  Shape shape;
  /// The left operand's, then the right one's.
  std::array<Supply, 2> supplies;
  Index tile_rows;
  Index tile_columns;
  WorkSplit split;
  /// The k of one of the split's chunks.
  Index chunk_depth;
  /// Whether the product's kernel stores whole tiles itself.
  bool is_direct;

  /// In bytes from the workspace's aligned start.
  std::array<Index, 2> copies;
  std::array<Index, 2> line_sums;
  Index strips;
  Index slots;
  Index workspace_bytes;

  /// The slots of the whole tiles come first: one for each span, or each worker's running one.
  Index first_shared_slot;
};

Recipe choose_recipe(const Task& task, const Arithmetic& arithmetic, const DeviceRequest& request,
                     const DeviceTraits& target, const Placer& placer);

std::string summary_of(const Recipe& recipe, const Arithmetic& arithmetic);

}  // namespace tilemul::opencl
