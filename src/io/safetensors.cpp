// The safetensors format. Its data need not be aligned, and is used where it lies.
#include "io/safetensors.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <nlohmann/json.hpp>

#include "io/json.hpp"

namespace tilemul::io {
namespace {

using Json = nlohmann::json;

constexpr std::size_t length_bytes = 8;
constexpr std::string_view metadata_key = "__metadata__";

struct Entry {
  std::string dtype;
  std::vector<std::int64_t> shape;
  Bytes data;
};

struct Directory {
  std::map<std::string, Entry> tensors;
  std::map<std::string, std::string> metadata;
};

bool is_list_of_sizes(const Json& list) {
  return list.is_array() && std::ranges::all_of(list, [](const Json& size) {
           return size.is_number_unsigned() &&
                  std::in_range<std::int64_t>(size.get<std::uint64_t>());
         });
}

Entry read_entry(const std::string& name, const Json& fields, Bytes data) {
  const Json& offsets = fields.at("data_offsets");
  if (!is_list_of_sizes(fields.at("shape")) || !is_list_of_sizes(offsets) || offsets.size() != 2 ||
      offsets[0] > offsets[1]) {
    refuse("its safetensors header is damaged: tensor '{}' has a bad shape or offsets", name);
  }
  const auto begin = offsets[0].get<std::size_t>();
  const auto end = offsets[1].get<std::size_t>();
  if (end > data.size()) {
    refuse("it is cut off: tensor '{}' ends at byte {} of the data, but there are {}", name, end,
           data.size());
  }
  return {fields.at("dtype").get<std::string>(),
          fields.at("shape").get<std::vector<std::int64_t>>(), data.subspan(begin, end - begin)};
}

Directory read_directory(const InputFile& file) {
  const std::uint64_t length = file.number_at(0, length_bytes);
  if (length > largest_header) {
    refuse("its safetensors header claims {} bytes; the format allows {}", length, largest_header);
  }
  if (length > file.bytes.size() - length_bytes) {
    refuse("it is cut off: it ends at byte {}, inside its safetensors header", file.bytes.size());
  }
  const std::string_view json = file.text().substr(length_bytes, length);
  require_shallow(json, "its safetensors header");
  Directory contents;
  try {
    const Json header = Json::parse(json);
    for (const auto& [name, fields] : header.items()) {
      if (name != metadata_key) {
        contents.tensors[name] =
            read_entry(name, fields, file.bytes.subspan(length_bytes + length));
      } else if (!fields.is_null()) {
        fields.get_to(contents.metadata);
      }
    }
  } catch (const Json::exception& error) {
    refuse("its safetensors header is damaged: {:.200}", error.what());
  }
  return contents;
}

/// The format has no name for the other types, whose bytes are written as U8.
constexpr std::array<std::pair<std::string_view, Type>, 12> dtypes{{{"F64", Type::f64},
                                                                    {"F32", Type::f32},
                                                                    {"F16", Type::f16},
                                                                    {"BF16", Type::bf16},
                                                                    {"F8_E4M3", Type::e4m3},
                                                                    {"F8_E5M2", Type::e5m2},
                                                                    {"F8_E8M0", Type::e8m0},
                                                                    {"I32", Type::i32},
                                                                    {"I8", Type::i8},
                                                                    {"U8", Type::u8},
                                                                    {"BOOL", Type::u8},
                                                                    {"F4", Type::e2m1}}};

StoredType type_of_dtype(const std::string& dtype) {
  for (const int bytes : {1, 2, 4, 8}) {
    for (const char letter : {'I', 'U'}) {
      if (dtype == fmt::format("{}{}", letter, 8 * bytes))
        return StoredType::integer(letter == 'I', bytes);
    }
  }
  const auto* const known =
      std::ranges::find(dtypes, dtype, &std::pair<std::string_view, Type>::first);
  if (const std::optional<Type> type = known != dtypes.end() ? known->second : find_type(dtype))
    return StoredType::of(*type);
  return {dtype == "C64" ? "complex64" : fmt::format("'{:.40}'", dtype), std::nullopt};
}

Entry entry_of(const OwnedArray& array) {
  const bool paired = bits_of(array.view().type()) == 4;
  const auto* const known =
      std::ranges::find(dtypes, array.view().type(), &std::pair<std::string_view, Type>::second);
  const Dims shape = paired ? shape_of_pairs(array.view().shape()) : array.view().shape();
  return {std::string(paired || known == dtypes.end() ? "U8" : known->first),
          {shape.begin(), shape.end()},
          array.bytes()};
}

StoredTensor tensor_of(const InputFile& file, const std::string& name, const Entry& entry) {
  const StoredTensor tensor{
      {file.storage, entry.data}, type_of_dtype(entry.dtype), Dims(entry.shape)};
  if (const auto needed = tensor.needed_bytes(); needed && *needed != entry.data.size()) {
    refuse("tensor '{}' has {} bytes, but {} of shape {} needs {}", name, entry.data.size(),
           tensor.element.name, to_string(tensor.shape), *needed);
  }
  return tensor;
}

}  // namespace

bool is_safetensors(const InputFile& file) {
  if (file.bytes.size() <= length_bytes) return false;
  const std::size_t first = file.text().find_first_not_of(" \t\r\n", length_bytes);
  return first != std::string_view::npos && file.text()[first] == '{';
}

Catalog read_safetensors(const InputFile& file) {
  Catalog catalog;
  for (auto& tensor : read_directory(file).tensors) {
    catalog[tensor.first] = [file, name = tensor.first, entry = std::move(tensor.second)] {
      return tensor_of(file, name, entry);
    };
  }
  return catalog;
}

SafetensorsParts compose_safetensors(const std::optional<InputFile>& existing,
                                     const std::map<std::string, OwnedArray>& arrays) {
  if (existing && !is_safetensors(*existing)) {
    refuse("it exists and is not a safetensors file; remove it, or choose another name");
  }
  Directory contents = existing ? read_directory(*existing) : Directory{};
  for (const auto& [name, array] : arrays) {
    if (name == metadata_key) refuse("'{}' is reserved; choose another name", name);
    contents.tensors[name] = entry_of(array);
  }

  // Sizes with the most factors of two go first, which leaves every tensor aligned.
  std::vector<std::pair<std::string, Entry>> order(contents.tensors.begin(),
                                                   contents.tensors.end());
  std::ranges::stable_sort(order, std::greater(), [](const auto& tensor) {
    return std::countr_zero(tensor.second.data.size() | length_bytes);
  });
  SafetensorsParts parts;
  Json header = Json::object();
  if (!contents.metadata.empty()) header[std::string(metadata_key)] = contents.metadata;
  std::size_t offset = 0;
  for (const auto& [key, entry] : order) {
    header[key] = {{"dtype", entry.dtype},
                   {"shape", entry.shape},
                   {"data_offsets", {offset, offset + entry.data.size()}}};
    offset += entry.data.size();
    parts.blocks.push_back(entry.data);
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const Json::exception&) {
    refuse("the tensor's name is not UTF-8; choose another");
  }
  text.append((length_bytes - (text.size() % length_bytes)) % length_bytes, ' ');
  const auto length = std::bit_cast<std::array<char, length_bytes>>(std::uint64_t{text.size()});
  parts.header = std::string(length.data(), length.size()) + text;
  return parts;
}

}  // namespace tilemul::io
