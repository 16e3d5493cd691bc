// A NumPy array, PyTorch tensor or DLPack producer, read in place, and new ones of the same family.
#pragma once

#include <nanobind/ndarray.h>

#include <algorithm>
#include <optional>

#include "python.hpp"

namespace tilemul::python {

enum class Family : std::uint8_t { numpy, torch, dlpack };

/// How an array's own library stores one element.
struct ElementKind {
  /// Empty for a type that tilemul lacks.
  std::optional<Type> type;
  int bytes = 0;
  /// Two 4-bit codes.
  bool is_pair = false;
  bool is_bool = false;
};

/// The kind of a NumPy or PyTorch dtype. The answer for a type that tilemul has is remembered.
ElementKind kind_of(nb::handle dtype);

/// Every argument of every function comes through `read` or `read_output`, which alone decide
/// whether its memory may be read or written, and raise if not.
struct Array {
  static Array read(nb::handle object, const char* name);
  static Array read_output(nb::handle object, const char* name);
  /// Uninitialised and row-major. It is NumPy's unless `family` is PyTorch, and that has `type`.
  static Array make(Family family, Type type, const Dims& shape);

  /// Raises TypeError for a type that tilemul lacks.
  [[nodiscard]] View view(const char* name) const;
  /// The same bytes as another type. Bytes of any other type hold two 4-bit codes each.
  [[nodiscard]] View view_as(Type type, const char* name) const;

  [[nodiscard]] bool is_empty() const { return std::ranges::count(shape, 0) > 0; }

  /// The object that was read, or what that was converted to.
  nb::object owner;
  /// What keeps `data` alive, if `owner` does not.
  nb::object memory;
  void* data = nullptr;
  Dims shape;
  Dims byte_strides;
  ElementKind element;
  Family family = Family::numpy;
  bool is_writable = true;
  Device device;
  /// CUDA's managed memory, which the host may read too once the device is idle.
  bool is_managed = false;
};

[[noreturn]] void refuse_without_memory(nb::handle object, const char* name);

Array read_dlpack(nb::handle object, const char* name);
/// Sets the pointer, shape and strides of an array whose `element` is known.
void read_dlpack_layout(const nb::dlpack::dltensor& tensor, Array& array);

bool is_tensor(nb::handle object);
/// Raises unless the tensor's storage really holds all its elements.
void read_torch(nb::handle tensor, const char* name, Array& array);
/// False if PyTorch lacks the type.
bool make_torch(Type type, const Dims& shape, Array& array);
/// Whether autograd, in either mode, would have to see an operation on this PyTorch tensor.
bool needs_gradient(nb::handle tensor);
/// Whether PyTorch is recording its operators into a graph, in which ours would be missing.
bool is_recording_graph();

// NumPy's C interface is confined to numpy.cpp.
void import_numpy();
/// False, and `array` is unchanged, unless `object` is exactly an ndarray in native byte order.
bool read_numpy(nb::handle object, Array& array);
nb::object make_numpy(Type type, const Dims& shape);

}  // namespace tilemul::python
