// Putting windows where the kernels reach them.
//
// A host tensor with few gaps is copied from its first byte to its last, and any other gathered.
#include "opencl/placer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "format/traits.hpp"

namespace tilemul::opencl {

Array constant(double value, bool is_given) {
  Array array{};
  array.rows.block = array.columns.block = 1;
  array.double_bits = std::bit_cast<Index>(value);
  array.single = static_cast<float>(value);
  array.whole = std::abs(value + 0.5) < 0x1p31 ? static_cast<int>(value) : 0;
  array.buffer = -1;
  array.is_given = int{is_given};
  return array;
}

Array transposed(Array array) {
  std::swap(array.rows, array.columns);
  return array;
}

bool Placer::is_on_host(const Window& window) const {
  return queue_ != nullptr && window.elements.data != nullptr &&
         !allocation_at(window.elements.data);
}

Array Placer::bytes_at(const std::byte* pointer) {
  Array array = constant(0, true);
  array.buffer = 0;
  if (queue_ == nullptr) return array;
  const std::shared_ptr<const Allocation> allocation = allocation_at(pointer);
  const auto found = std::ranges::find(held_, allocation);
  array.buffer = static_cast<int>(found - held_.begin());
  array.offset = pointer - allocation->start;
  if (found == held_.end()) held_.push_back(allocation);
  return array;
}

Array Placer::array_of(const Window& window) {
  const Elements& elements = window.elements;
  if (elements.data == nullptr) return constant(elements.number, elements.is_given);
  // The data of a window with an origin may lie far before the buffer.
  const Index first = window.extent().begin;
  Array array = bytes_at(elements.data + first);
  if (queue_ != nullptr) array.offset -= first;
  for (int axis = 0; axis < window.batch.rank; ++axis)
    array.batch[axis] = window.batch.sizes[axis] == 1 ? 0 : elements.batch[axis];
  const auto walk = [](const Axis& axis, Index origin) {
    return Walk{origin, axis.block, axis.outer, axis.inner, axis.shift};
  };
  array.rows = walk(elements.rows, window.row_origin);
  array.columns = walk(elements.columns, window.column_origin);
  array.type = static_cast<int>(elements.type);
  array.bits = elements.bits;
  return array;
}

Window Placer::copy_of(const Window& window, bool as_it_lies, bool is_read) {
  if (as_it_lies) {
    const Extent extent = window.extent();
    // The copy of the first element is aligned, whether or not that is.
    const Index before = extent.begin & 63;
    std::byte* const first = queue_->scratch(next_scratch_++, before + extent.size()) + before;
    if (is_read) queue_->copy(first, window.elements.data + extent.begin, extent.size());
    Window copy = window;
    copy.elements.data = first - extent.begin;
    return copy;
  }
  const Index bytes = window.compact_bytes();
  std::byte* const first = queue_->scratch(next_scratch_++, bytes);
  if (is_read) {
    std::vector<std::byte> gathered(static_cast<std::size_t>(bytes));
    gather(window, window.compacted(gathered.data()));
    queue_->copy(first, gathered.data(), bytes);
  }
  return window.compacted(first);
}

Array Placer::input(const Window& window) {
  if (!is_on_host(window)) return array_of(window);
  const Extent extent = window.extent();
  const Index most =
      std::min((2 * window.compact_bytes()) + (64 * kibibyte), queue_->target().buffer_budget - 64);
  return array_of(copy_of(window, extent.size() <= most, true));
}

Array Placer::output(const Window& window, bool is_read) {
  if (!is_on_host(window)) return array_of(window);
  const Extent extent = window.extent();
  const bool has_gaps = extent.size() != window.compact_bytes();
  const Window copy = copy_of(window, !has_gaps, is_read);
  pending_.push_back({window, copy.elements.data, has_gaps});
  return array_of(copy);
}

void Placer::write_back() const {
  for (const auto& [window, copy, is_compact] : pending_) {
    const Index bytes = window.compact_bytes();
    if (!is_compact) {
      const Index first = window.extent().begin;
      queue_->copy(const_cast<std::byte*>(window.elements.data) + first, copy + first, bytes);
      continue;
    }
    std::vector<std::byte> compact(static_cast<std::size_t>(bytes));
    queue_->copy(compact.data(), copy, bytes);
    scatter(window.compacted(compact.data()), window);
  }
}

bool Placer::is_aligned(const Array& array, Index bytes) const {
  Index low_bits = array.offset | (queue_ == nullptr ? 0 : held_[array.buffer]->misalignment);
  for (const Index stride : array.batch) low_bits |= stride;
  return low_bits % bytes == 0;
}

}  // namespace tilemul::opencl
