// Allocating and copying tensors.
#include "io/array.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace tilemul::io {
namespace {

std::shared_ptr<std::byte> allocate_zeros(std::size_t size, const Dims& shape) {
  const std::size_t mapped = std::max<std::size_t>(size, 1);
  void* const data =
      mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) {
    refuse("there is not enough memory for a tensor of shape {} ({} bytes)", to_string(shape),
           size);
  }
#if defined(MADV_HUGEPAGE)
  madvise(data, mapped, MADV_HUGEPAGE);
#endif
  return {static_cast<std::byte*>(data), [mapped](std::byte* start) { munmap(start, mapped); }};
}

/// Copies the axes from `axis` on, and returns the end of what it wrote.
std::byte* copy_axes(const ConstView& source, int axis, const std::byte* from, std::byte* to,
                     std::size_t element) {
  if (axis == source.rank()) return std::copy_n(from, element, to);
  const std::int64_t size = source.shape()[axis];
  const std::int64_t stride = source.byte_strides()[axis];
  if (axis + 1 == source.rank() && stride == static_cast<std::int64_t>(element)) {
    return std::copy_n(from, size * stride, to);
  }
  for (std::int64_t index = 0; index < size; ++index) {
    to = copy_axes(source, axis + 1, from + (index * stride), to, element);
  }
  return to;
}

}  // namespace

OwnedArray::OwnedArray(Type type, const Dims& shape)
    : size_(byte_size(type, shape)),
      storage_(allocate_zeros(size_, shape)),
      view_(storage_.get(), type, shape) {}

OwnedArray::OwnedArray(const ConstView& source) : OwnedArray(source.type(), source.shape()) {
  if (size_ == 0) return;
  copy_axes(source, 0, static_cast<const std::byte*>(source.data()), storage_.get(),
            element_bytes(source.type()));
}

std::size_t element_bytes(Type type) { return static_cast<std::size_t>(bits_of(type)) / 8; }

std::size_t byte_size(Type type, const Dims& shape) {
  const ConstView checked(nullptr, type, shape);
  std::size_t size = element_bytes(type);
  for (const std::int64_t extent : checked.shape()) size *= static_cast<std::size_t>(extent);
  return size;
}

}  // namespace tilemul::io
