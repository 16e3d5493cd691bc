// Allocating and copying tensors.
#include "io/array.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "tilemul/convert.hpp"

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
#ifdef MADV_HUGEPAGE
  madvise(data, mapped, MADV_HUGEPAGE);
#endif
  return {static_cast<std::byte*>(data), [mapped](std::byte* start) { munmap(start, mapped); }};
}

}  // namespace

OwnedArray::OwnedArray(Type type, const Dims& shape, Layout layout)
    : size_(storage_bytes(type, shape, layout)),
      storage_(allocate_zeros(size_, shape)),
      view_(storage_.get(), type, shape, layout) {}

OwnedArray::OwnedArray(const ConstView& source, Layout layout)
    : OwnedArray(source.type(), source.shape(), layout) {
  convert(source, view_);
}

Array reinterpreted(const Array& array, Type type) {
  const ConstView& view = array.view;
  const Type held = view.type();
  if (held == type) return array;
  if (!is_integer(held)) {
    refuse("it holds {}, not {}; a stated type never converts, so drop it", name_of(held),
           name_of(type));
  }
  if (bits_of(type) == bits_of(held)) {
    return {array.storage,
            ConstView(view.data(), type, view.shape(), ByteStrides(view.byte_strides()))};
  }
  if (bits_of(type) > std::min(bits_of(held), 8))
    refuse("it holds {}, which is not the size of {}", name_of(held), name_of(type));
  return codes_in_words(array, type);
}

Array codes_in_words(const Array& words, Type type) {
  const ConstView& view = words.view;
  if (view.rank() == 0) refuse("it is one word, with no axis for its {} codes", name_of(type));
  const bool row_major =
      view.byte_strides() == ConstView(nullptr, view.type(), view.shape()).byte_strides();
  const Array bytes = row_major ? words : OwnedArray(view).shared();
  Dims shape = view.shape();
  shape[shape.rank() - 1] *= bits_of(view.type()) / bits_of(type);
  return {bytes.storage, ConstView(bytes.view.data(), type, shape)};
}

Array with_shape(const Array& array, const Dims& shape) {
  const ConstView& view = array.view;
  if (shape == view.shape()) return array;
  if (view.layout() != Layout::column_pairs ||
      shape_of_pairs(shape) != shape_of_pairs(view.shape())) {
    refuse("it has shape {}, not {}", to_string(view.shape()), to_string(shape));
  }
  return {array.storage, ConstView(view.data(), view.type(), shape)};
}

Dims shape_of_pairs(Dims shape) {
  if (const int last = shape.rank() - 1; last >= 0) shape[last] = (shape[last] + 1) / 2;
  return shape;
}

}  // namespace tilemul::io
