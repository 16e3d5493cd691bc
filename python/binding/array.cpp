// Finding out what an object is, and where and how its elements lie.
#include "array.hpp"

#include <nanobind/stl/string_view.h>

#include <vector>

namespace tilemul::python {
namespace {

/// `normaliser` turns whatever is neither a plain array nor a tensor into an array or a producer of
/// DLPack.
Array read_any(nb::handle object, const char* name, const char* normaliser) {
  Array array;
  if (read_numpy(object, array)) return array;
  if (is_tensor(object)) {
    read_torch(object, name, array);
    return array;
  }
  const nb::object normal = helper(normaliser, object, name);
  if (!read_numpy(normal, array)) array = read_dlpack(normal, name);
  return array;
}

std::string dtype_name(const Array& array) {
  return nb::str(helper("dtype_text", array.owner)).c_str();
}

}  // namespace

void refuse_without_memory(nb::handle object, const char* name) {
  raise_type_error(name, " is a ", nb::inst_name(object).c_str(), " that is not a dense tensor ",
                   "with its values in its own memory; make it one, as with to_dense() or ",
                   "full_tensor(), or under torch.func or torch.export use tilemul.torch.matmul");
}

ElementKind kind_of(nb::handle dtype) {
  // Few enough to search, and never freed.
  static auto& known = *new std::vector<std::pair<nb::handle, ElementKind>>();
  for (const auto& [key, kind] : known) {
    if (key.is(dtype)) return kind;
  }
  const auto described = nb::cast<nb::tuple>(helper("describe_dtype", dtype));
  const auto name = nb::cast<std::string_view>(described[0]);
  const ElementKind kind{find_type(name), nb::cast<int>(described[1]), nb::cast<bool>(described[2]),
                         name == "bool"};
  if (kind.type || kind.is_bool) known.emplace_back(dtype.inc_ref(), kind);
  return kind;
}

Array Array::read(nb::handle object, const char* name) {
  return read_any(object, name, "as_input");
}

Array Array::read_output(nb::handle object, const char* name) {
  Array array = read_any(object, name, "as_output");
  if (!array.is_writable) {
    raise_value_error(
        name, " is read-only",
        array.family == Family::dlpack ? ", or its library does not say otherwise" : "",
        "; pass a writable array, or take the result that is returned");
  }
  return array;
}

Array Array::make(Family family, Type type, const Dims& shape) {
  Array array;
  if (family != Family::torch || !make_torch(type, shape, array)) {
    read_numpy(make_numpy(type, shape), array);
  }
  return array;
}

View Array::view(const char* name) const {
  if (!element.type) {
    const std::string dtype = dtype_name(*this);
    raise_type_error(name, " has dtype ", dtype, ", which tilemul lacks; ", remedy_for_type(dtype));
  }
  return view_as(*element.type, name);
}

View Array::view_as(Type type, const char* name) const {
  const int bits = bits_of(type);
  if (element.bytes != (bits + 7) / 8) {
    raise_type_error(name, " has dtype ", dtype_name(*this),
                     ", whose elements are not the size of ", bits == 4 ? "a pair of " : "",
                     name_of(type),
                     "; dtype reinterprets, so convert its values first, or view it ",
                     "as uint8 if each element holds several codes");
  }
  const bool holds_one_code = element.type && bits_of(*element.type) == 4 && !element.is_pair;
  if (bits != 4 || holds_one_code) return {data, type, shape, ByteStrides(byte_strides)};
  const int last = shape.rank() - 1;
  if (last < 0 || (shape[last] > 1 && byte_strides[last] != 1 && !is_empty())) {
    raise_value_error(name, " holds two codes a byte along its last axis, which must therefore be ",
                      "contiguous; transpose a Quantized instead of its bytes, or copy them");
  }
  Dims codes = shape;
  Dims halves = byte_strides;
  for (int axis = 0; axis < last; ++axis) halves[axis] *= 2;
  codes[last] *= 2;
  halves[last] = 1;
  return {data, type, codes, halves};
}

}  // namespace tilemul::python
