// The safetensors format. Its data need not be aligned, and is used where it lies.
#include "io/safetensors.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <nlohmann/json.hpp>

#include "io/operand_spec.hpp"

namespace tilemul::io {
namespace {

using Json = nlohmann::json;

constexpr std::size_t length_bytes = 8;
/// A header needs three levels, and the format's own library reads this many.
constexpr int deepest_nesting = 128;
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

/// Parsing would take a hundred bytes of memory for each open bracket.
void require_shallow(std::string_view json) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char letter = json[at];
    if (letter == '"') in_string = !in_string;
    if (in_string) {
      at += letter == '\\' ? 1 : 0;
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if ((letter == '[' || letter == '{') && ++depth > deepest_nesting) {
      refuse("its safetensors header is damaged: it is nested over {} deep", deepest_nesting);
    }
  }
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
  require_shallow(json);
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

/// A few of the names, those most like `wanted` first.
std::string some_names(const Directory& contents, std::string_view wanted) {
  constexpr std::size_t shown = 8;
  std::vector<std::string_view> names;
  names.reserve(contents.tensors.size());
  for (const auto& [name, entry] : contents.tensors) names.push_back(name);
  if (names.empty()) return "it holds no tensors";
  std::ranges::stable_sort(names, std::greater(), [&](std::string_view name) {
    const auto shared_start = std::ranges::mismatch(name, wanted).in1 - name.begin();
    return std::pair(name.find(wanted) != std::string_view::npos, shared_start);
  });
  const std::size_t more = names.size() - std::min(names.size(), shown);
  names.resize(names.size() - more);
  return fmt::format("it holds {}{}", fmt::join(names, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string choose_name(const Directory& contents, const std::optional<std::string>& name) {
  if (name) return *name;
  if (contents.tensors.size() == 1) return contents.tensors.begin()->first;
  refuse("name a tensor, as FILE:NAME; {}", some_names(contents, ""));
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

Type type_of_dtype(const std::string& dtype) {
  const auto* const known =
      std::ranges::find(dtypes, dtype, &std::pair<std::string_view, Type>::first);
  return known != dtypes.end() ? known->second : parse_type(dtype);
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

Array tensor_named(const InputFile& file, const Directory& contents, const std::string& name) {
  const auto found = contents.tensors.find(name);
  if (found == contents.tensors.end())
    refuse("it has no tensor '{}'; {}", name, some_names(contents, name));
  const Entry& entry = found->second;
  const Type type = type_of_dtype(entry.dtype);
  const Dims shape(entry.shape);
  if (const std::size_t needed = storage_bytes(type, shape); needed != entry.data.size()) {
    refuse("tensor '{}' has {} bytes, but {} of shape {} needs {}", name, entry.data.size(),
           name_of(type), to_string(shape), needed);
  }
  return {file.storage, ConstView(entry.data.data(), type, shape)};
}

/// Takes types and shapes off the end of `name` until a tensor has it, and then applies them.
Array find_tensor(const InputFile& file, const Directory& contents, std::string name) {
  const auto last_field = [](std::string_view text) {
    const std::size_t colon = text.rfind(':');
    return colon == std::string_view::npos ? "" : text.substr(colon + 1);
  };
  std::vector<std::string> stated;
  while (!contents.tensors.contains(name) && name.find(':') != std::string::npos) {
    const std::string_view rest = std::string_view(name).substr(0, name.rfind(':'));
    if (!find_type(last_field(name)) && !find_type(last_field(rest))) break;
    stated.emplace_back(last_field(name));
    name.resize(rest.size());
  }
  Array array = tensor_named(file, contents, name);
  for (; !stated.empty(); stated.pop_back()) {
    const std::optional<Type> type = find_type(stated.back());
    array = type ? reinterpreted(array, *type) : with_shape(array, parse_shape(stated.back()));
  }
  return array;
}

}  // namespace

bool is_safetensors(const InputFile& file) {
  if (file.bytes.size() <= length_bytes) return false;
  const std::size_t first = file.text().find_first_not_of(" \t\r\n", length_bytes);
  return first != std::string_view::npos && file.text()[first] == '{';
}

Array read_safetensors(const InputFile& file, const std::optional<std::string>& name) {
  const Directory contents = read_directory(file);
  return find_tensor(file, contents, choose_name(contents, name));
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
