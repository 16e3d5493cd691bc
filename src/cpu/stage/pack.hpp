// Writing a matrix into panels or rows, without changing its type.
#pragma once

#include <cstddef>

#include "cpu/kernels/passes.hpp"
#include "format/matrix.hpp"

namespace tilemul::cpu {

/// Copies all `depth` rows of `columns`, which start at a panel, into zeroed panels.
void pack_panels(const std::byte* data, const MatrixLayout& layout, Index depth, Range columns,
                 std::byte* panels, Index panel_stride);

/// The same for a narrow type or bf16, and any block whose rows start at a byte, or in ZN at a
/// word. It fills up the last word and the last panel with zeros.
void pack_words(const std::byte* data, const MatrixLayout& layout, Range rows, Range columns,
                Rows panels);

/// Whether rows of several `columns` follow each other, and are no longer than 16 bytes.
inline bool has_short_rows(const MatrixLayout& layout, Index columns) {
  return layout.rows_contiguous() && columns > 1 && layout.row_stride <= 16 &&
         layout.row_stride == columns * layout.column_stride;
}

inline constexpr Index most_short_rows = 4;

/// Gives contiguous rows to columns of so few codes, of 8 or 16 bits, that follow each other. It
/// leaves the last columns, and returns where those start.
Index transpose_short_columns(const std::byte* first, Type type, Index rows, Index columns,
                              Rows target);

/// Rows of `bytes`, `stride` apart. Each may be followed by zeros up to 16 bytes.
void copy_rows(const std::byte* first, Index stride, Index rows, Index bytes, Rows target);

/// Writes exactly the transpose of two or more rows of 32 bits, which have room for a multiple of
/// 16 bytes.
void transpose_few_rows(Rows source, Index rows, Index columns, Rows target);

}  // namespace tilemul::cpu
