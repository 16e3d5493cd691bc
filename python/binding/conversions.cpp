// `cast` and `quantize`, and the check of a new `Quantized`.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include "arguments.hpp"

namespace tilemul::python {
namespace {

nb::object cast(nb::handle given, nb::handle dtype, bool saturate) {
  Arguments arguments(Use::copies);
  const ConstView source = arguments.operand(given, "x");
  const Type type = type_named(dtype, "dtype");
  const Array made = arguments.make(type, source.shape());
  const View target = made.view_as(type, "the result");
  const ConvertOptions options{saturate, arguments.executor()};
  without_gil(element_count(source.shape()) * 16, [&] { convert(source, target, options); });
  return arguments.deliver(made, type);
}

/// A row-major copy that `Quantized` can take: 4-bit codes lie in pairs, where rows are even.
nb::object copy_out(const Arguments& arguments, const ConstView& source) {
  Dims shape = source.shape();
  const int last = shape.rank() - 1;
  const bool pairs = bits_of(source.type()) == 4 && shape[last] % 2 == 0;
  if (pairs) shape[last] /= 2;
  const Type stored = pairs || source.type() == Type::hif8 ? Type::u8 : source.type();
  const Array made = arguments.make(stored, shape);
  const View target = made.view_as(source.type(), "the result");
  const ConvertOptions options{.executor = arguments.executor()};
  without_gil(element_count(shape) * 16, [&] { convert(source, target, options); });
  return arguments.deliver(made, stored);
}

/// The arguments of `Quantized`, in its order.
nb::object quantize_values(nb::handle given, nb::handle format,
                           std::optional<std::int64_t> group_size, int axis,
                           std::optional<std::pair<std::int64_t, std::int64_t>> block,
                           nb::handle scale_dtype) {
  Arguments arguments(Use::copies);
  const ConstView values = arguments.operand(given, "w");
  if (is_integer(values.type()) && !values.is_quantized()) {
    raise_type_error("w is ", name_of(values.type()),
                     "; quantize floats, or wrap codes in Quantized");
  }
  QuantizeOptions options{.group_size = group_size, .axis = axis, .executor = arguments.executor()};
  if (block) options.block = Block{block->first, block->second};
  if (!scale_dtype.is_none()) options.scale_type = type_named(scale_dtype, "scale_dtype");
  const std::string_view name = nb::isinstance<nb::str>(format)
                                    ? text_of(format, "dtype")
                                    : name_of(type_named(format, "dtype"));
  const Quantized made = without_gil(element_count(values.shape()) * 16,
                                     [&] { return quantize(values, name, options); });
  const Quantization& quantization = made.quantization();
  const auto copy = [&](const Parameter& parameter) {
    return parameter.tensor() != nullptr ? copy_out(arguments, *parameter.tensor()) : nb::none();
  };
  return nb::make_tuple(copy_out(arguments, made.codes()), to_python(name_of(made.type())),
                        copy(quantization.scale), copy(quantization.zero_point),
                        nb::make_tuple(quantization.block.rows, quantization.block.columns),
                        copy(quantization.global_scale));
}

/// The type and the shape of an operand, which is checked on the way.
nb::object describe(nb::handle operand, const char* name) {
  Arguments arguments(Use::inspects, /*takes_gpus=*/true);
  const ConstView view = arguments.operand(operand, name);
  return nb::make_tuple(to_python(name_of(view.type())), to_python(view.shape()));
}

}  // namespace

void define_conversions(nb::module_& module) {
  const auto any = [] { return nb::arg().none(); };
  module.def("cast", &cast, any(), any(), nb::arg());
  module.def("quantize", &quantize_values, any(), any(), any(), nb::arg(), any(), any());
  module.def(
      "readable", [](nb::handle given, const char* name) { return Array::read(given, name).owner; },
      any(), nb::arg());
  module.def("describe", &describe, any(), nb::arg());
  module.def(
      "type_name",
      [](nb::handle dtype, const char* name) {
        return to_python(name_of(type_named(dtype, name)));
      },
      any(), nb::arg());
}

}  // namespace tilemul::python
