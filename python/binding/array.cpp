// Finding out what an object is, and where and how its elements lie.
#include "array.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>

#include <vector>

namespace tilemul::python {
namespace {

ElementKind kind_of(const nb::dlpack::dtype& dtype) {
  struct Known {
    int code;
    int bits;
    Type type;
  };
  // The codes are those of DLDataTypeCode in dlpack.h 1.1.
  static constexpr std::array<Known, 11> known{{{0, 32, Type::i32},
                                                {0, 8, Type::i8},
                                                {1, 8, Type::u8},
                                                {2, 64, Type::f64},
                                                {2, 32, Type::f32},
                                                {2, 16, Type::f16},
                                                {4, 16, Type::bf16},
                                                {10, 8, Type::e4m3},
                                                {12, 8, Type::e5m2},
                                                {14, 8, Type::e8m0},
                                                {17, 4, Type::e2m1}}};
  constexpr int bool_code = 6;
  const int bits = dtype.bits * dtype.lanes;
  ElementKind kind{.type = std::nullopt,
                   .bytes = bits % 8 == 0 ? bits / 8 : 0,
                   .is_bool = dtype.code == bool_code && bits == 8};
  for (const Known& entry : known) {
    if (entry.code == dtype.code && entry.bits == dtype.bits && bits == std::max(entry.bits, 8)) {
      kind.type = entry.type;
      kind.is_pair = entry.bits == 4;
    }
  }
  return kind;
}

template <class... Access>
bool read_dlpack(nb::handle object, Array& array) {
  using Tensor = nb::ndarray<Access...>;
  Tensor tensor;
  if (!nb::try_cast(object, tensor, false)) return false;
  array.element = kind_of(tensor.dtype());
  array.data = const_cast<void*>(static_cast<const void*>(tensor.data()));
  for (std::size_t axis = 0; axis < tensor.ndim(); ++axis) {
    array.shape.push_back(static_cast<std::int64_t>(tensor.shape(axis)));
    array.byte_strides.push_back(tensor.stride(axis) * array.element.bytes);
  }
  // The producer promises its memory only until the exported tensor is released.
  const nb::capsule exported(new Tensor(tensor),
                             [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  array.owner = nb::make_tuple(object, exported);
  array.family = Family::dlpack;
  if (tensor.device_type() != nb::device::cpu::value)
    array.device = Device::cuda(tensor.device_id());
  return true;
}

bool read_directly(nb::handle object, Array& array) {
  return read_numpy(object, array) || read_torch(object, array);
}

template <class... Access>
Array read_any(nb::handle object, const char* name, const char* normaliser) {
  Array array;
  if (read_directly(object, array)) return array;
  const nb::object normal = helper(normaliser)(object, name);
  if (read_directly(normal, array) || read_dlpack<Access...>(normal, array)) return array;
  raise_value_error(name, " is a ", nb::inst_name(object).c_str(), " that exports no ",
                    sizeof...(Access) == 0 ? "writable " : "",
                    "memory through DLPack; convert it to a NumPy array");
}

std::string dtype_name(const Array& array) {
  return nb::str(helper("dtype_text")(array.owner)).c_str();
}

}  // namespace

ElementKind kind_of(nb::handle dtype) {
  // Few enough to search, and never freed.
  static auto& known = *new std::vector<std::pair<nb::handle, ElementKind>>();
  for (const auto& [key, kind] : known) {
    if (key.is(dtype)) return kind;
  }
  const auto described = nb::cast<nb::tuple>(helper("describe_dtype")(dtype));
  const auto name = nb::cast<std::string_view>(described[0]);
  const ElementKind kind{find_type(name), nb::cast<int>(described[1]), nb::cast<bool>(described[2]),
                         name == "bool"};
  if (kind.type || kind.is_bool) known.emplace_back(dtype.inc_ref(), kind);
  return kind;
}

Array Array::read(nb::handle object, const char* name) {
  return read_any<nb::ro>(object, name, "as_input");
}

Array Array::read_output(nb::handle object, const char* name) {
  Array array = read_any<>(object, name, "as_output");
  if (!array.is_writable) raise_value_error(name, " is read-only; pass a writable array");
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
    raise_type_error(name, " has dtype ", dtype_name(*this), ", which tilemul lacks; convert it ",
                     "to float64, float32, float16, bfloat16, int32, int8 or uint8 yourself");
  }
  return view_as(*element.type, name);
}

View Array::view_as(Type type, const char* name) const {
  const int bits = bits_of(type);
  if (element.bytes != (bits + 7) / 8) {
    raise_type_error(name, " has dtype ", dtype_name(*this),
                     ", whose elements are not the size of ", bits == 4 ? "a pair of " : "",
                     name_of(type), "; dtype reinterprets, so use cast to convert");
  }
  const bool holds_one_code = element.type && bits_of(*element.type) == 4 && !element.is_pair;
  if (bits != 4 || holds_one_code) return {data, type, shape, ByteStrides(byte_strides)};
  const int last = shape.rank() - 1;
  if (last < 0 ||
      (shape[last] > 1 && byte_strides[last] != 1 && std::ranges::count(shape, 0) == 0)) {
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
