// Writing tensors in the format that their file's name asks for.
#include "io/output.hpp"

#include <ranges>

#include "io/npy.hpp"
#include "io/npz.hpp"
#include "io/operand.hpp"
#include "io/safetensors.hpp"

namespace tilemul::io {

void write_packed(const std::filesystem::path& path, const std::function<Packed()>& make) {
  std::optional<OutputFile> file;
  naming(path, [&] {
    require_fit_for(Format::packed, path);
    file.emplace(path);
  });
  const Packed packed = make();
  naming(path, [&] {
    packed.write([&](Bytes bytes) { file.value().write(bytes); });
    file.value().commit();
  });
}

Output::Output(std::string_view argument, bool compress)
    : name_(split_output(argument)), compress_(compress) {
  naming(name_.path, [&] {
    format_ = format_of_output(name_);
    qualifiers_ = parse_qualifiers(name_.rest, names_tensors(format_));
    if (format_ != Format::raw) require_plain_layout(qualifiers_);
    file_ = std::make_unique<OutputFile>(name_.path);
  });
}

std::string Output::canonical_path() const {
  if (name_.path == "-" || name_.path == "/dev/stdout") return "standard output";
  if (is_stream_name(name_.path)) return name_.path.string();
  return std::filesystem::weakly_canonical(std::filesystem::absolute(name_.path)).string();
}

std::string Output::place() const {
  const std::string path = canonical_path();
  return names_tensors(format_) ? fmt::format("{}:{}", path, tensor_name()) : path;
}

void Output::require_compression_fits() const {
  if (compress_ && format_ != Format::npz)
    refuse("{}: --compress needs a .npz file; name one", name_.path.string());
}

void Output::require_shape(const Dims& shape) const {
  if (qualifiers_.shape && *qualifiers_.shape != shape) {
    refuse("{}: its stated shape is {}, but the result has shape {}", name_.path.string(),
           to_string(*qualifiers_.shape), to_string(shape));
  }
}

Array Output::previous(std::optional<Type> type, const Dims& shape) const {
  return naming(name_.path, [&] {
    if (name_.path == "-" || !std::filesystem::is_regular_file(name_.path)) {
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
    Array array = read_old_output(name_.path, format_, stated);
    if (array.view.shape() != shape) {
      refuse("it has shape {}, not {}", to_string(array.view.shape()), to_string(shape));
    }
    return array;
  });
}

void Output::write_draft(const std::map<std::string, OwnedArray>& arrays) const {
  const OutputFile& file = *file_;
  if (!names_tensors(format_)) {
    const OwnedArray& array = arrays.begin()->second;
    if (format_ == Format::npy) file.write(npy_header(array.view().type(), array.view().shape()));
    file.write(array.bytes());
    return;
  }
  std::optional<InputFile> existing;
  if (file.replaces()) existing = read_file(name_.path);
  if (format_ == Format::npz) {
    write_npz(existing, arrays, compress_,
              [&](std::uint64_t offset, Bytes bytes) { file.write_at(offset, bytes); });
    return;
  }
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
