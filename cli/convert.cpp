// `tilemul convert`: a tensor in, and out in another type, layout or format, or as codes and
// scales.
#include "tilemul/convert.hpp"

#include <array>
#include <deque>

#include "commands.hpp"

namespace tilemul::cli {
namespace {

io::OwnedArray converted_for(const io::Output& output, const ConstView& values, Type type,
                             bool saturate) {
  output.require_shape(values.shape());
  io::OwnedArray result(type, values.shape(), output.stated().layout);
  convert(values, result.view(), {.saturate = saturate});
  return result;
}

/// One tensor of a quantized result, and the argument that names its place.
struct Part {
  std::string_view keyword;
  const ConstView* tensor;
  std::optional<std::string> argument;
};

void write_quantized(const ConvertArguments& arguments, const io::Qualifiers& stated,
                     const Quantized& quantized) {
  const std::string& argument = arguments.output;
  const ConstView codes = quantized.codes();
  const Quantization& made = quantized.quantization();
  const std::array parts{Part{"scale", made.scale.tensor(), stated.scale},
                         Part{"zero_point", made.zero_point.tensor(), stated.zero_point},
                         Part{"global_scale", made.global_scale.tensor(), stated.global_scale},
                         Part{"codes", &codes, argument}};
  if (stated.block) io::refuse("{}: give the block with --block", argument);
  // New scales beside old codes would be wrong, so they are written together or not at all.
  std::deque<io::Output> outputs;
  std::vector<std::pair<io::Output*, io::OwnedArray>> writes;
  for (const Part& part : parts) {
    if (part.tensor == nullptr && !part.argument) continue;
    if (part.tensor == nullptr)
      io::refuse("{}: this format has no {}; drop it", argument, part.keyword);
    if (!part.argument || io::parse_number(*part.argument)) {
      io::refuse("{}: the codes mean nothing without their {}; add ,{}=FILE", argument,
                 part.keyword, part.keyword);
    }
    io::Output& output = outputs.emplace_back(*part.argument, arguments.compress);
    if (output.stated().type.value_or(part.tensor->type()) != part.tensor->type()) {
      io::refuse("{}: it must hold {}; drop the type", *part.argument,
                 name_of(part.tensor->type()));
    }
    if (std::ranges::count(outputs, output.place(), &io::Output::place) > 1) {
      io::refuse("{}: it names {} twice; give each tensor a place of its own", argument,
                 output.place());
    }
    writes.emplace_back(&output, converted_for(output, *part.tensor, part.tensor->type(), true));
  }
  io::Output::write_together(writes);
}

}  // namespace

void convert_file(const ConvertArguments& arguments) {
  const io::Array input = io::read_operand(arguments.input);
  const ConstView values = arguments.transpose ? input.view.transposed() : input.view;
  io::Output output(arguments.output, arguments.compress);
  output.require_compression_fits();
  if (arguments.quantize.format && arguments.type)
    io::refuse("--quantize chooses the type; drop --type");
  const auto quantized = naming(arguments.input, [&] { return arguments.quantize.apply(values); });
  if (quantized) {
    write_quantized(arguments, output.stated(), *quantized);
    return;
  }
  if (output.stated().quantizes()) {
    io::refuse("{}: scales are written only with --quantize FORMAT", arguments.output);
  }
  const std::optional<Type> flagged =
      arguments.type ? std::optional(parse_type(*arguments.type)) : std::nullopt;
  const Type usual =
      values.is_quantized() && values.type() != Type::f64 ? Type::f32 : values.type();
  const Type type = requested_type(flagged, output, arguments.output).value_or(usual);
  output.write(converted_for(output, values, type, arguments.saturate));
}

}  // namespace tilemul::cli
