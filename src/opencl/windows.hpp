// The part of a tensor that one block of a product touches, and moving it in the host's memory.
#pragma once

#include <array>

#include "backend/elements.hpp"
#include "problem/attributes.hpp"

namespace tilemul::opencl {

/// A window's rows and columns start at multiples of this, which is a whole number of any layout's
/// blocks.
inline constexpr Index window_unit = 64;

/// Some items of a batch.
using Items = std::array<Range, max_batch_rank>;

Batch batch_in(const Items& items, int rank);

struct Window {
  Window(const Elements& tensor, int batch_rank, const Items& items, Range down, Range across);

  /// Its data is that of the window's first item, row and column, except along an axis whose
  /// positions share elements. There the window starts at an origin.
  Elements elements;
  Batch batch;
  Index rows;
  Index columns;
  Index row_origin = 0;
  Index column_origin = 0;

  /// From its first byte to its last, in whole blocks of its layout.
  [[nodiscard]] Extent extent() const;
  /// The same elements without gaps, at `data`.
  [[nodiscard]] Window compacted(const std::byte* data) const;
  [[nodiscard]] Index compact_bytes() const;
};

/// `compact` is `window.compacted()`.
void gather(const Window& window, const Window& compact);
void scatter(const Window& compact, const Window& window);

/// Zeroes the rows and columns from the window's own up to these.
void clear_padding(const Window& window, Index padded_rows, Index padded_columns);

}  // namespace tilemul::opencl
