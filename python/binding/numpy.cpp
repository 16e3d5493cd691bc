// Reading and making NumPy arrays through its C interface, which no other route matches in speed.
#include <array>

#include "array.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

namespace tilemul::python {

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

bool read_numpy(nb::handle object, Array& array) {
  if (!PyArray_CheckExact(object.ptr())) return false;
  auto* const source = reinterpret_cast<PyArrayObject*>(object.ptr());
  if (!PyArray_ISNOTSWAPPED(source)) return false;
  array.owner = nb::borrow(object);
  array.data = PyArray_DATA(source);
  for (int axis = 0; axis < PyArray_NDIM(source); ++axis) {
    array.shape.push_back(PyArray_DIM(source, axis));
    array.byte_strides.push_back(PyArray_STRIDE(source, axis));
  }
  // The scalar type outlives a dtype object, and is the same for all that are equal.
  array.element = kind_of(reinterpret_cast<PyObject*>(PyArray_DESCR(source)->typeobj));
  array.element.bytes = static_cast<int>(PyArray_ITEMSIZE(source));
  array.is_writable = PyArray_ISWRITEABLE(source);
  return true;
}

nb::object make_numpy(Type type, const Dims& shape) {
  // Indexed by type, filled on first use, and never freed.
  static std::array<nb::handle, 256> dtypes;
  nb::handle& dtype = dtypes[static_cast<std::size_t>(type)];
  if (!dtype.is_valid()) dtype = helper("numpy_dtype", to_python(name_of(type))).release();
  std::array<npy_intp, max_rank> sizes{};
  std::ranges::copy(shape, sizes.begin());
  PyObject* const made = PyArray_Empty(shape.rank(), sizes.data(),
                                       reinterpret_cast<PyArray_Descr*>(dtype.inc_ref().ptr()), 0);
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

}  // namespace tilemul::python
