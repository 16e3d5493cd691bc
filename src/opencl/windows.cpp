// Slicing tensors, and copying the slices element by element.
#include "opencl/windows.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "backend/tensors.hpp"

namespace tilemul::opencl {
namespace {

/// The elements that `count` positions from `origin` have.
Range elements_along(const Axis& axis, Index origin, Index count) {
  if (axis.is_broadcast()) return {0, 1};
  return {origin / axis.block, ((origin + count - 1) / axis.block) + 1};
}

/// The batch, with size 1 where the tensor is broadcast.
Batch distinct_items(const Window& window) {
  Batch batch = window.batch;
  for (int axis = 0; axis < batch.rank; ++axis) {
    if (window.elements.batch[axis] == 0) batch.sizes[axis] = 1;
  }
  return batch;
}

bool lies_by_columns(const Elements& elements) {
  const auto step = [](const Axis& axis) {
    return axis.shift > 0 ? axis.inner : std::abs(axis.outer);
  };
  return elements.columns.is_broadcast() ||
         (!elements.rows.is_broadcast() && step(elements.rows) < step(elements.columns));
}

Window turned(Window window) {
  window.elements = transposed(window.elements);
  std::swap(window.rows, window.columns);
  std::swap(window.row_origin, window.column_origin);
  return window;
}

/// Calls `visit(nibble, byte, bytes)` for runs of neighbours, with their offsets in the window and
/// in its compact copy.
template <class Visit>
void for_each_run(const Window& given, const Visit& visit) {
  const Window window = lies_by_columns(given.elements) ? turned(given) : given;
  Elements elements = window.elements;
  const Range rows = elements_along(elements.rows, window.row_origin, window.rows);
  const Range columns = elements_along(elements.columns, window.column_origin, window.columns);
  elements.rows.block = elements.columns.block = 1;
  const Index size = size_of(elements.type);
  const Index group = Index{1} << elements.columns.shift;
  Index run = elements.columns.inner == 2 * size ? group : 1;
  if (group == 1 && elements.columns.outer == 2 * size) run = columns.end;
  const Batch batch = distinct_items(window);
  Index byte = 0;
  for (Index line = 0; line < batch.count() * rows.size(); ++line) {
    const Index first =
        elements.row_offset(batch, line / rows.size(), rows.begin + (line % rows.size()));
    for (Range part{0, columns.begin}; part.end < columns.end; byte += part.size() * size) {
      part = columns.slice(part.end, run == 1 ? 1 : run - (part.end % run));
      visit(first + elements.columns.offset(part.begin), byte,
            static_cast<std::size_t>(part.size() * size));
    }
  }
}

}  // namespace

Batch batch_in(const Items& items, int rank) {
  Batch batch{rank, {}};
  for (int axis = 0; axis < rank; ++axis) batch.sizes[axis] = items[axis].size();
  return batch;
}

Window::Window(const Elements& tensor, int batch_rank, const Items& items, Range down, Range across)
    : elements(tensor),
      batch(batch_in(items, batch_rank)),
      rows(down.size()),
      columns(across.size()) {
  if (elements.data == nullptr) return;
  for (int axis = 0; axis < batch_rank; ++axis)
    elements.data += items[axis].begin * elements.batch[axis];
  const auto start_at = [&](Axis& axis, Index begin) {
    if (axis.is_broadcast()) axis = {};
    if (axis.block != 1) return begin;
    elements.data += axis.offset(begin) / 2;
    return Index{0};
  };
  row_origin = start_at(elements.rows, down.begin);
  column_origin = start_at(elements.columns, across.begin);
}

Extent Window::extent() const {
  Extent nibbles{0, elements.bits / 4};
  const auto stretch = [&](Index one, Index other) {
    nibbles.begin += std::min(one, other);
    nibbles.end += std::max(one, other);
  };
  const auto stretch_along = [&](const Axis& axis, Index origin, Index count) {
    const Range range = elements_along(axis, origin, count);
    stretch((range.begin >> axis.shift) * axis.outer, ((range.end - 1) >> axis.shift) * axis.outer);
    stretch(0, ((Index{1} << axis.shift) - 1) * axis.inner);
  };
  stretch_along(elements.rows, row_origin, rows);
  stretch_along(elements.columns, column_origin, columns);
  for (int axis = 0; axis < batch.rank; ++axis)
    stretch(0, 2 * (batch.sizes[axis] - 1) * elements.batch[axis]);
  return {nibbles.begin / 2, (nibbles.end + 1) >> 1};
}

Window Window::compacted(const std::byte* data) const {
  Window compact = *this;
  compact.elements.data = data;
  Index bytes = size_of(elements.type);
  const auto lay_out = [&](Axis& axis, Index& origin, Index count) {
    if (axis.is_broadcast()) return;
    const Index held = elements_along(axis, origin, count).size();
    origin %= axis.block;
    axis = {axis.block, 2 * bytes, 0, 0};
    bytes *= held;
  };
  if (lies_by_columns(elements)) lay_out(compact.elements.rows, compact.row_origin, rows);
  lay_out(compact.elements.columns, compact.column_origin, columns);
  if (!lies_by_columns(elements)) lay_out(compact.elements.rows, compact.row_origin, rows);
  compact.elements.batch = contiguous_strides(distinct_items(*this), bytes);
  return compact;
}

Index Window::compact_bytes() const {
  return distinct_items(*this).count() * elements_along(elements.rows, row_origin, rows).size() *
         elements_along(elements.columns, column_origin, columns).size() * size_of(elements.type);
}

void gather(const Window& window, const Window& compact) {
  auto* const to = const_cast<std::byte*>(compact.elements.data);
  for_each_run(window, [&](Index nibble, Index byte, std::size_t bytes) {
    std::memcpy(to + byte, window.elements.data + (nibble >> 1), bytes);
    if ((nibble & 1) != 0) to[byte] >>= 4;
  });
}

void scatter(const Window& compact, const Window& window) {
  auto* const to = const_cast<std::byte*>(window.elements.data);
  for_each_run(window, [&](Index nibble, Index byte, std::size_t bytes) {
    std::memcpy(to + (nibble / 2), compact.elements.data + byte, bytes);
  });
}

void clear_padding(const Window& window, Index padded_rows, Index padded_columns) {
  const Elements& c = window.elements;
  for (Index line = 0; line < window.batch.count() * padded_rows; ++line) {
    const Index row = line % padded_rows;
    const Index first = c.row_offset(window.batch, line / padded_rows, row);
    for (Index column = row < window.rows ? window.columns : 0; column < padded_columns; ++column) {
      std::memset(const_cast<std::byte*>(c.data) + ((first + c.columns.offset(column)) / 2), 0,
                  c.bits / 8U);
    }
  }
}

}  // namespace tilemul::opencl
