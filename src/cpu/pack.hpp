// Writing a matrix into panels, without changing its type.
#pragma once

#include <cstddef>

#include "format/matrix.hpp"

namespace tilemul::cpu {

/// Copies `depth` x `columns` (at most a panel's width) from `source` into one zeroed panel.
void pack_panel(const std::byte* source, const MatrixLayout& layout, Index depth, Index columns,
                std::byte* panel);

}  // namespace tilemul::cpu
