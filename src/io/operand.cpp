// From an argument to a tensor, whatever the format of its file.
#include "io/operand.hpp"

#include "io/checkpoint.hpp"
#include "io/npy.hpp"
#include "io/npz.hpp"
#include "io/safetensors.hpp"
#include "tilemul/convert.hpp"
#include "tilemul/packed.hpp"

namespace tilemul::io {
namespace {

enum class Role : std::uint8_t { operand, parameter };

Array read_raw(const InputFile& file, const Qualifiers& stated) {
  if (!stated.type || !stated.shape)
    refuse("name raw data as FILE:TYPE:SHAPE, like x.bin:f16:8x64");
  const std::size_t needed = storage_bytes(*stated.type, *stated.shape, stated.layout);
  if (file.bytes.size() != needed) {
    refuse("it has {} bytes, but {} of shape {} needs {}{}; check the type and the shape",
           file.bytes.size(), name_of(*stated.type), to_string(*stated.shape), needed,
           stated.layout == Layout::strided ? "" : " with its padding");
  }
  return {file.storage, ConstView(file.bytes.data(), *stated.type, *stated.shape, stated.layout)};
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

Array read_stored(const std::filesystem::path& path, const StoredTensor& tensor,
                  std::optional<Type> stated, Role role) {
  if (!stated && role == Role::parameter) return read_as_parameter(tensor);
  const Array array = read_as(tensor, stated);
  if (stated && reads_numbers_as_bits(tensor.element, *stated)) {
    fmt::print(stderr,
               "tilemul: warning: {}: it holds {}, whose bits are read as {}; a stated type never "
               "converts, so to keep its values save it as floats\n",
               path.string(), tensor.element.name, name_of(*stated));
  }
  return array;
}

/// Applies the types and shapes that follow the tensor's name, and then that of ",dtype=".
Array read_selected(const std::filesystem::path& path, const Catalog& catalog,
                    const Qualifiers& qualifiers, Role role) {
  auto [tensor, fields] = select(catalog, qualifiers.tensor);
  if (qualifiers.type) fields.emplace_back(name_of(*qualifiers.type));
  Array array =
      read_stored(path, tensor, fields.empty() ? std::nullopt : find_type(fields[0]), role);
  for (const std::string& field : fields) {
    const std::optional<Type> type = find_type(field);
    array = type ? reinterpreted(array, *type) : with_shape(array, parse_shape(field));
  }
  return array;
}

Array read_codes(const std::filesystem::path& path, const InputFile& file, Format format,
                 const Qualifiers& stated, Role role) {
  if (format == Format::raw) return read_raw(file, stated);
  require_plain_layout(stated);
  if (format == Format::npy) {
    const Array array = read_stored(path, read_npy(file), stated.type, role);
    return stated.shape ? with_shape(array, *stated.shape) : array;
  }
  if (format == Format::npz) return read_selected(path, read_npz(file), stated, role);
  if (format == Format::safetensors)
    return read_selected(path, read_safetensors(file), stated, role);
  return read_selected(path, read_index(file, path.parent_path()), stated, role);
}

Array read_named(std::string_view argument, Role role) {
  const NamedFile name = split_input(argument);
  const auto finished = [](const Array& codes, const Qualifiers& stated) {
    return stated.quantizes() ? with_quantization(codes, stated) : codes;
  };
  return naming(name.path, [&] {
    if (std::error_code ignored; name.path != "-" && is_directory(name.path, ignored)) {
      const Qualifiers stated = parse_qualifiers(name.rest, true);
      return finished(read_selected(name.path, read_folder(name.path), stated, role), stated);
    }
    const InputFile file = read_file(name.path);
    const Format format = format_of_input(file, name);
    if (format == Format::packed) return read_packed(file, name);
    const Qualifiers stated = parse_qualifiers(name.rest, names_tensors(format));
    return finished(read_codes(name.path, file, format, stated, role), stated);
  });
}

}  // namespace

Array read_operand(std::string_view argument) { return read_named(argument, Role::operand); }

Array read_old_output(const std::filesystem::path& path, Format format, const Qualifiers& stated) {
  const InputFile file = read_file(path);
  // Raw data has nothing to be recognised by.
  if (format != Format::raw && format_of_input(file, {path, ""}) != format)
    refuse("its old contents are of another format than its name says; convert them first");
  return read_codes(path, file, format, stated, Role::operand);
}

Parameter Parameters::read(const std::optional<std::string_view>& argument) {
  if (!argument) return std::nullopt;
  if (const std::optional<double> number = parse_number(*argument)) return *number;
  Array array = read_named(*argument, Role::parameter);
  if (array.view.is_quantized()) {
    const OwnedArray values(Type::f32, array.view.shape());
    convert(array.view, values.view());
    array = values.shared();
  }
  return arrays_.emplace_back(array).view;
}

}  // namespace tilemul::io
