// Chooses the format of an operand's file, and puts the file's name in front of every error.
#include "io/operand.hpp"

#include "io/input_file.hpp"
#include "io/npy.hpp"
#include "io/safetensors.hpp"

namespace tilemul::io {
namespace {

template <class Action>
auto naming(const std::filesystem::path& path, const Action& action) {
  if (path.empty()) refuse("a file's name is empty");
  try {
    return action();
  } catch (const Error& error) {
    refuse("{}: {}", path.string(), error.what());
  }
}

Array read_raw(const InputFile& file, Type type, const Dims& shape) {
  if (const std::size_t needed = byte_size(type, shape); file.bytes.size() != needed) {
    refuse("it has {} bytes, but {} of shape {} needs {}; check the type and the shape",
           file.bytes.size(), name_of(type), to_string(shape), needed);
  }
  return {file.storage, ConstView(file.bytes.data(), type, shape)};
}

[[noreturn]] void refuse_unknown(const InputFile& file, const std::filesystem::path& path) {
  if (file.bytes.empty()) refuse("it is empty");
  if (file.text().starts_with("PK\x03\x04")) {
    refuse("it is a zip archive, such as .npz or .pt; extract or save one array as .npy");
  }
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
    Array array = read_safetensors(file, qualifiers.tensor);
    if (qualifiers.type && *qualifiers.type != array.view.type()) {
      refuse("it holds {}, not {}", name_of(array.view.type()), name_of(*qualifiers.type));
    }
    return array;
  }
  if (is_npy(file)) {
    Array array = read_npy(file, qualifiers.type);
    if (qualifiers.shape && *qualifiers.shape != array.view.shape()) {
      refuse("it has shape {}, not {}", to_string(array.view.shape()),
             to_string(*qualifiers.shape));
    }
    return array;
  }
  if (!qualifiers.type || !qualifiers.shape) refuse_unknown(file, path);
  return read_raw(file, *qualifiers.type, *qualifiers.shape);
}

/// Whether the argument states a type and a shape that account for every byte of the file.
bool is_stated_raw(const InputFile& file, std::string_view rest) {
  try {
    const Qualifiers stated = parse_qualifiers(rest, false);
    return stated.type && stated.shape &&
           byte_size(*stated.type, *stated.shape) == file.bytes.size();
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
  if (extension == ".npy") return Format::npy;
  if (extension == ".bin" || extension == ".raw") return Format::raw;
  // A model keeps its other tensors, whatever it is called.
  if (extension == ".safetensors" || (replaces && holds_safetensors(read_file(name.path), name))) {
    return Format::safetensors;
  }
  return name.rest.starts_with(':') ? Format::raw : Format::npy;
}

}  // namespace

Array read_operand(std::string_view argument) {
  const NamedFile name = split_input(argument);
  return naming(name.path, [&] {
    const InputFile file = read_file(name.path);
    const bool safetensors = holds_safetensors(file, name);
    return read_tensor(file, name.path, safetensors, parse_qualifiers(name.rest, safetensors));
  });
}

Output::Output(std::string_view argument) : name_(split_output(argument)) {
  naming(name_.path, [&] {
    format_ = output_format(name_, file_.emplace(name_.path).replaces());
    qualifiers_ = parse_qualifiers(name_.rest, format_ == Format::safetensors);
  });
}

void Output::require_shape(const Dims& shape) const {
  if (qualifiers_.shape && *qualifiers_.shape != shape) {
    refuse("{}: its stated shape is {}, but the product has shape {}", name_.path.string(),
           to_string(*qualifiers_.shape), to_string(shape));
  }
}

Array Output::previous(std::optional<Type> type, const Dims& shape) const {
  return naming(name_.path, [&] {
    if (!std::filesystem::is_regular_file(name_.path)) {
      refuse("beta scales the output's old contents, but there is no such file; create it first");
    }
    if (format_ == Format::raw && !type) refuse("beta needs its type; name it as FILE:TYPE");
    Array array = read_tensor(read_file(name_.path), name_.path, format_ == Format::safetensors,
                              {type, shape, tensor_name()});
    if (array.view.shape() != shape) {
      refuse("it has shape {}, not {}", to_string(array.view.shape()), to_string(shape));
    }
    return array;
  });
}

void Output::write(const OwnedArray& array) {
  naming(name_.path, [&] {
    OutputFile& file = file_.value();
    if (format_ == Format::safetensors) {
      std::optional<InputFile> existing;
      if (file.replaces()) existing = read_file(name_.path);
      const SafetensorsParts parts = compose_safetensors(existing, tensor_name(), array);
      file.write(parts.header);
      for (const Bytes block : parts.blocks) file.write(block);
    } else {
      if (format_ == Format::npy) file.write(npy_header(array.view().type(), array.view().shape()));
      file.write(array.bytes());
    }
    file.commit();
  });
}

}  // namespace tilemul::io
