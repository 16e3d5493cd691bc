// The C++ `Packed`, which the package's class of that name wraps.
#include <nanobind/stl/filesystem.h>

#include <limits>

#include "arguments.hpp"

namespace tilemul::python {
namespace {

constexpr double always = std::numeric_limits<double>::infinity();

Packed pack_operand(nb::handle given) {
  Arguments arguments(Use::packs);
  const ConstView b = arguments.operand(given, "b");
  require_operand_type(b, "b");
  Executor* const executor = arguments.executor();
  return without_gil(element_count(b.shape()) * 16, [&] { return pack(b, executor); });
}

std::span<std::byte> bytes_of(const Array& array, const char* name) {
  if (!array.device.is_cpu()) raise_value_error(name, " is on a GPU; move it to the cpu");
  if (array.element.type != Type::u8 || array.shape.rank() != 1 ||
      (array.shape[0] > 1 && array.byte_strides[0] != 1)) {
    raise_type_error(name, " is not a contiguous vector of uint8; if it belongs to a layer, do ",
                     "not change its dtype");
  }
  return {static_cast<std::byte*>(array.data), static_cast<std::size_t>(array.shape[0])};
}

/// Python keeps `given` alive as long as the result.
Packed from_bytes(nb::handle given, bool verify) {
  const Array array = Array::read(given, "the packed data");
  const std::span<const std::byte> bytes = bytes_of(array, "the packed data");
  return without_gil(verify ? static_cast<double>(bytes.size()) : 0, [&] {
    return Packed::from_bytes(bytes, nullptr, verify ? Verify::everything : Verify::header);
  });
}

void write_into(const Packed& packed, nb::handle given) {
  const Array array = Array::read_output(given, "the buffer");
  const std::span<std::byte> bytes = bytes_of(array, "the buffer");
  if (bytes.size() != packed.file_bytes()) raise_value_error("the buffer has the wrong size");
  std::byte* next = bytes.data();
  without_gil(always, [&] {
    packed.write(
        [&](std::span<const std::byte> part) { next = std::ranges::copy(part, next).out; });
  });
}

}  // namespace

void define_packed(nb::module_& module) {
  using ReleaseGil = nb::call_guard<ReleasedGil>;
  nb::class_<Packed>(module, "Storage")
      .def_static("pack", &pack_operand, nb::arg().none())
      .def_static("from_bytes", &from_bytes, nb::keep_alive<0, 1>())
      .def_static(
          "load",
          [](const std::filesystem::path& path, bool verify) {
            return Packed::load(path, verify ? Verify::everything : Verify::header);
          },
          ReleaseGil())
      .def("save", &Packed::save, ReleaseGil())
      .def("write_into", &write_into)
      .def("transposed", &Packed::transposed, nb::keep_alive<0, 1>())
      .def(
          "to",
          [](const Packed& packed, const char* device) { return packed.to(parse_device(device)); },
          ReleaseGil())
      .def("is_on", [](const Packed& packed,
                       const char* device) { return packed.device() == parse_device(device); })
      .def_prop_ro("device",
                   [](const Packed& packed) { return nb::str(to_string(packed.device()).c_str()); })
      .def_prop_ro("size_bytes", &Packed::size_bytes)
      .def_prop_ro("file_bytes", &Packed::file_bytes);
}

}  // namespace tilemul::python
