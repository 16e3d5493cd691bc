// A NumPy array, PyTorch tensor or DLPack producer, read in place, and new ones of the same family.
#pragma once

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

struct Array {
  /// It holds `object` alive, or what that was converted to.
  static Array read(nb::handle object, const char* name);
  static Array read_output(nb::handle object, const char* name);
  /// Uninitialised and row-major. It is NumPy's unless `family` is PyTorch, and that has `type`.
  static Array make(Family family, Type type, const Dims& shape);

  /// Raises TypeError for a type that tilemul lacks.
  [[nodiscard]] View view(const char* name) const;
  /// The same bytes as another type. Bytes of any other type hold two 4-bit codes each.
  [[nodiscard]] View view_as(Type type, const char* name) const;

  nb::object owner;
  void* data = nullptr;
  Dims shape;
  Dims byte_strides;
  ElementKind element;
  Family family = Family::numpy;
  bool is_writable = true;
  Device device;
};

/// False unless `object` is a tensor whose memory simply holds its values.
bool read_torch(nb::handle object, Array& array);
/// False if PyTorch lacks the type.
bool make_torch(Type type, const Dims& shape, Array& array);
/// Whether autograd would have to record an operation on this PyTorch tensor.
bool needs_gradient(nb::handle tensor);

// NumPy's C interface is confined to numpy.cpp.
void import_numpy();
/// False, and `array` is unchanged, unless `object` is exactly an ndarray in native byte order.
bool read_numpy(nb::handle object, Array& array);
nb::object make_numpy(Type type, const Dims& shape);

}  // namespace tilemul::python
