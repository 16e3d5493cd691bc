// Chooses the format of an operand's file, and puts the file's name in front of every error.
#include "io/operand.hpp"

#include <ranges>

#include "io/input_file.hpp"
#include "io/npy.hpp"
#include "io/safetensors.hpp"
#include "tilemul/convert.hpp"

namespace tilemul::io {
namespace {

Array read_raw(const InputFile& file, Type type, const Dims& shape, Layout layout) {
  if (const std::size_t needed = storage_bytes(type, shape, layout); file.bytes.size() != needed) {
    refuse("it has {} bytes, but {} of shape {} needs {}{}; check the type and the shape",
           file.bytes.size(), name_of(type), to_string(shape), needed,
           layout == Layout::strided ? "" : " with its padding");
  }
  return {file.storage, ConstView(file.bytes.data(), type, shape, layout)};
}

Array read_packed(const InputFile& file, const NamedFile& name) {
  if (!name.rest.empty()) {
    refuse("it is packed, and so has its own type, shape and scales; drop '{}'", name.rest);
  }
  const auto packed = std::make_shared<const Packed>(Packed::from_bytes(file.bytes, file.storage));
  return {packed, *packed};
}

Array with_quantization(const Array& codes, const Qualifiers& stated) {
  const auto kept = std::make_shared<std::pair<Array, Parameters>>(codes, Parameters());
  Parameters& parameters = kept->second;
  const auto quantized = std::make_shared<const Quantized>(
      codes.view,
      Quantization{parameters.read(stated.scale), parameters.read(stated.zero_point),
                   stated.block.value_or(Block{}), parameters.read(stated.global_scale)},
      kept);
  return {quantized, *quantized};
}

void require_raw_for_layout(const Qualifiers& stated) {
  if (stated.layout != Layout::strided) {
    refuse("only a raw file can be laid out as NZ or ZN; name it like x.bin:f16:128x64:nz");
  }
}

[[noreturn]] void refuse_unknown(const InputFile& file, const std::filesystem::path& path) {
  if (file.bytes.empty()) refuse("it is empty");
  if (file.text().starts_with("PK\x03\x04")) {
    refuse("it is a zip archive, such as .npz or .pt; extract or save one array as .npy");
  }
  if (path.extension() == ".packed") refuse("it is damaged, or is not a packed file");
  if (path.extension() == ".npy" || path.extension() == ".safetensors") {
    refuse("it is cut off, or is not a {} file", path.extension().string());
  }
  refuse(
      "it is neither .npy nor safetensors; name raw data as FILE:TYPE:SHAPE, like x.bin:f16:8x64");
}

Array read_tensor(const InputFile& file, const std::filesystem::path& path, bool safetensors,
                  const Qualifiers& qualifiers) {
  if (safetensors) {
    if (!is_safetensors(file)) refuse_unknown(file, path);
    const Array array = read_safetensors(file, qualifiers.tensor);
    return qualifiers.type ? reinterpreted(array, *qualifiers.type) : array;
  }
  if (is_npy(file)) {
    require_raw_for_layout(qualifiers);
    const Array array = read_npy(file, qualifiers.type);
    return qualifiers.shape ? with_shape(array, *qualifiers.shape) : array;
  }
  if (!qualifiers.type || !qualifiers.shape) refuse_unknown(file, path);
  return read_raw(file, *qualifiers.type, *qualifiers.shape, qualifiers.layout);
}

/// Whether the argument states a type and a shape that account for every byte of the file.
bool is_stated_raw(const InputFile& file, std::string_view rest) {
  try {
    const Qualifiers stated = parse_qualifiers(rest, false);
    return stated.type && stated.shape &&
           storage_bytes(*stated.type, *stated.shape, stated.layout) == file.bytes.size();
  } catch (const Error&) {
    return false;
  }
}

/// Raw data can hold any bytes, so without the extension the header's length must be believable.
bool holds_safetensors(const InputFile& file, const NamedFile& name) {
  if (name.path.extension() == ".safetensors") return true;
  return is_safetensors(file) && file.number_at(0, 8) >= 2 &&
         file.number_at(0, 8) < file.bytes.size() && !is_stated_raw(file, name.rest);
}

Format output_format(const NamedFile& name, bool replaces) {
  const std::filesystem::path extension = name.path.extension();
  if (extension == ".packed")
    refuse("only 'tilemul pack' writes packed files; use it, or choose another name");
  if (extension == ".npy") return Format::npy;
  if (extension == ".bin" || extension == ".raw") return Format::raw;
  // A model keeps its other tensors, whatever it is called.
  if (extension == ".safetensors" || (replaces && holds_safetensors(read_file(name.path), name))) {
    return Format::safetensors;
  }
  return name.rest.starts_with(':') ? Format::raw : Format::npy;
}

Array read_named(std::string_view argument, bool is_parameter) {
  const NamedFile name = split_input(argument);
  return naming(name.path, [&] {
    const InputFile file = read_file(name.path);
    if (Packed::recognises(file.bytes) && !is_stated_raw(file, name.rest))
      return read_packed(file, name);
    if (is_parameter && is_npy(file) && name.rest.empty()) {
      if (const std::optional<Array> integers = read_npy_of_int64_or_bool(file)) return *integers;
    }
    const bool safetensors = holds_safetensors(file, name);
    const Qualifiers stated = parse_qualifiers(name.rest, safetensors);
    const Array codes = read_tensor(file, name.path, safetensors, stated);
    return stated.quantizes() ? with_quantization(codes, stated) : codes;
  });
}

}  // namespace

void write_packed(const std::filesystem::path& path, const std::function<Packed()>& make) {
  std::optional<OutputFile> file;
  naming(path, [&] {
    const NamedFile name = split_output(path.string());
    // Replacing a model by one of its own tensors is never what was meant.
    if (name.path.extension() == ".npy" || name.path.extension() == ".safetensors" ||
        (file.emplace(path).replaces() && holds_safetensors(read_file(path), {path, ""}))) {
      refuse("a packed file has a format of its own; name it like weights.packed");
    }
  });
  const Packed packed = make();
  naming(path, [&] {
    packed.write([&](Bytes bytes) { file.value().write(bytes); });
    file.value().commit();
  });
}

Array read_operand(std::string_view argument) { return read_named(argument, false); }

Parameter Parameters::read(const std::optional<std::string_view>& argument) {
  if (!argument) return std::nullopt;
  if (const std::optional<double> number = parse_number(*argument)) return *number;
  Array array = read_named(*argument, true);
  if (array.view.is_quantized()) {
    const OwnedArray values(Type::f32, array.view.shape());
    convert(array.view, values.view());
    array = values.shared();
  }
  return arrays_.emplace_back(array).view;
}

Output::Output(std::string_view argument) : name_(split_output(argument)) {
  naming(name_.path, [&] {
    file_ = std::make_unique<OutputFile>(name_.path);
    format_ = output_format(name_, file_->replaces());
    qualifiers_ = parse_qualifiers(name_.rest, format_ == Format::safetensors);
    if (format_ != Format::raw) require_raw_for_layout(qualifiers_);
  });
}

std::string Output::canonical_path() const {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(name_.path)).string();
}

std::string Output::place() const {
  const std::string path = canonical_path();
  return format_ == Format::safetensors ? fmt::format("{}:{}", path, tensor_name()) : path;
}

void Output::require_shape(const Dims& shape) const {
  if (qualifiers_.shape && *qualifiers_.shape != shape) {
    refuse("{}: its stated shape is {}, but the result has shape {}", name_.path.string(),
           to_string(*qualifiers_.shape), to_string(shape));
  }
}

Array Output::previous(std::optional<Type> type, const Dims& shape) const {
  return naming(name_.path, [&] {
    if (!std::filesystem::is_regular_file(name_.path)) {
      refuse(
          "beta and sum read the output's old contents, but there is no such file; create it "
          "first");
    }
    if (format_ == Format::raw && !type)
      refuse("reading its old contents needs its type; name it as FILE:TYPE");
    Qualifiers stated = qualifiers_;
    stated.type = type;
    stated.shape = shape;
    stated.tensor = tensor_name();
    Array array =
        read_tensor(read_file(name_.path), name_.path, format_ == Format::safetensors, stated);
    if (array.view.shape() != shape) {
      refuse("it has shape {}, not {}", to_string(array.view.shape()), to_string(shape));
    }
    return array;
  });
}

void Output::write_draft(const std::map<std::string, OwnedArray>& arrays) const {
  const OutputFile& file = *file_;
  if (format_ != Format::safetensors) {
    const OwnedArray& array = arrays.begin()->second;
    if (format_ == Format::npy) file.write(npy_header(array.view().type(), array.view().shape()));
    file.write(array.bytes());
    return;
  }
  std::optional<InputFile> existing;
  if (file.replaces()) existing = read_file(name_.path);
  const SafetensorsParts parts = compose_safetensors(existing, arrays);
  file.write(parts.header);
  for (const Bytes block : parts.blocks) file.write(block);
}

void Output::write_together(const std::vector<std::pair<Output*, OwnedArray>>& writes) {
  struct File {
    Output* output = nullptr;
    std::map<std::string, OwnedArray> arrays;
  };
  std::map<std::string, File> files;
  for (const auto& [output, array] : writes) {
    File& file = files[writes.size() == 1 ? "" : output->canonical_path()];
    file.output = output;
    file.arrays.emplace(output->tensor_name(), array);
  }
  for (const File& file : files | std::views::values) {
    naming(file.output->name_.path, [&] {
      file.output->write_draft(file.arrays);
      file.output->file_->prepare();
    });
  }
  const HeldSignals until_all_are_renamed;
  for (const File& file : files | std::views::values) {
    naming(file.output->name_.path, [&] { file.output->file_->commit(); });
  }
}

}  // namespace tilemul::io
