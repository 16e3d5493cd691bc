// `tilemul pack`: a tensor in, a packed file out.
#include "commands.hpp"

namespace tilemul::cli {

void pack_file(const PackArguments& arguments) {
  const io::Array input = io::read_operand(arguments.input);
  const auto make = [&] {
    const ConstView values = arguments.transpose ? input.view.transposed() : input.view;
    const std::optional<Quantized> quantized =
        arguments.quantize.apply(values, arguments.left ? -1 : -2);
    const ConstView operand = quantized ? ConstView(*quantized) : values;
    return arguments.left ? pack(operand.transposed()).transposed() : pack(operand);
  };
  io::write_packed(arguments.output, [&] { return naming(arguments.input, make); });
}

}  // namespace tilemul::cli
