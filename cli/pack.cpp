// `tilemul pack`: a tensor in, a packed file out.
#include "commands.hpp"
#include "io/output_file.hpp"
#include "tilemul/packed.hpp"

namespace tilemul::cli {

void pack_file(const PackArguments& arguments) {
  const io::Array input = io::read_operand(arguments.input);
  const std::filesystem::path extension = std::filesystem::path(arguments.output).extension();
  // Replacing a model by one of its own tensors is never what was meant.
  if (extension == ".npy" || arguments.output.find(".safetensors") != std::string::npos) {
    io::refuse("{}: a packed file has a format of its own; name it like weights.packed",
               arguments.output);
  }
  std::optional<io::OutputFile> file;
  io::naming(arguments.output, [&] { file.emplace(arguments.output); });
  const Packed packed = io::naming(arguments.input, [&] {
    const ConstView values = arguments.transpose ? input.view.transposed() : input.view;
    const std::optional<Quantized> quantized =
        arguments.quantize.apply(values, arguments.left ? -1 : -2);
    const ConstView operand = quantized ? ConstView(*quantized) : values;
    return arguments.left ? pack(operand.transposed()).transposed() : pack(operand);
  });
  io::naming(arguments.output, [&] {
    packed.write([&](io::Bytes bytes) { file->write(bytes); });
    file->commit();
  });
}

}  // namespace tilemul::cli
