// What every file of the module needs from Python: its errors, and the package's own helpers.
#pragma once

#include <nanobind/nanobind.h>

#include <sstream>
#include <string>

#include "gil.hpp"
#include "tilemul/tilemul.hpp"

namespace tilemul::python {

namespace nb = nanobind;

template <class... Parts>
std::string joined(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

template <class... Parts>
[[noreturn]] void raise_type_error(const Parts&... parts) {
  throw nb::type_error(joined(parts...).c_str());
}

template <class... Parts>
[[noreturn]] void raise_value_error(const Parts&... parts) {
  throw nb::value_error(joined(parts...).c_str());
}

inline std::string repr_of(nb::handle value) { return nb::repr(value).c_str(); }

inline nb::object to_python(std::string_view text) { return nb::str(text.data(), text.size()); }

inline nb::object to_python(const Dims& dims) {
  nb::list sizes;
  for (const std::int64_t size : dims) sizes.append(size);
  return nb::tuple(sizes);
}

inline bool is_instance(nb::handle object, nb::handle type) {
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr()));
}

/// The item of a tuple whose positions have names.
template <class Position>
nb::handle item(const nb::tuple& items, Position position) {
  return PyTuple_GET_ITEM(items.ptr(), static_cast<Py_ssize_t>(position));
}

/// Takes the new reference that `call` returns, or raises. Whatever may run Python code goes
/// through here, since that code may release the GIL.
template <class Call>
nb::object result_of(const Call& call) {
  PyObject* const result = sleeping_at_exit(call);
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

template <class... Values>
nb::object call_python(nb::handle function, const Values&... values) {
  const nb::tuple arguments = nb::make_tuple(values...);
  return result_of([&] { return PyObject_Call(function.ptr(), arguments.ptr(), nullptr); });
}

/// Calls a function of `tilemul._arrays`, which holds all that is rare and easier to say in Python.
template <class... Values>
nb::object helper(const char* name, const Values&... values) {
  return call_python(nb::module_::import_("tilemul._arrays").attr(name), values...);
}

/// Fills `slot` on first use, for good. A guarded static could deadlock against the GIL.
inline nb::handle remembered(nb::handle& slot, const char* module, const char* name) {
  if (!slot.is_valid()) slot = nb::getattr(nb::module_::import_(module), name).release();
  return slot;
}

/// An attribute's name, made once and never freed.
inline nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

void define_conversions(nb::module_& module);
void define_packed(nb::module_& module);
void define_products(nb::module_& module);
void define_verification(nb::module_& module);
void define_threads(nb::module_& module);

}  // namespace tilemul::python
