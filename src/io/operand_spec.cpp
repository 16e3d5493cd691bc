// The command line's grammar for a tensor in a file.
#include "io/operand_spec.hpp"

#include <algorithm>
#include <charconv>
#include <vector>

#include "io/array.hpp"

namespace tilemul::io {
namespace {

constexpr std::size_t none = std::string_view::npos;

NamedFile cut_at(std::string_view argument, std::size_t end) {
  end = std::min(end, argument.size());
  return {argument.substr(0, end), std::string(argument.substr(end))};
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> fields;
  for (std::size_t end = 0; end != none; text.remove_prefix(end == none ? 0 : end + 1)) {
    end = text.find_first_of(separators);
    fields.push_back(text.substr(0, end));
  }
  return fields;
}

/// The end of the last known extension that ends the argument or is followed by a separator.
std::size_t end_of_extension(std::string_view argument) {
  for (std::size_t end = argument.size(); end != none && end > 0;
       end = argument.find_last_of(":,", end - 1)) {
    for (const std::string_view extension : {".npy", ".safetensors", ".bin", ".raw"}) {
      if (argument.substr(0, end).ends_with(extension)) return end;
    }
  }
  return none;
}

/// Takes ",KEY=VALUE" pairs off the end of `rest`.
void parse_keywords(std::string_view& rest, Qualifiers& qualifiers) {
  for (std::size_t comma = rest.rfind(','); comma != none; comma = rest.rfind(',')) {
    const std::string_view pair = rest.substr(comma + 1);
    if (pair.find('=') == none) return;
    if (!pair.starts_with("dtype=")) refuse("keyword '{}' is unknown; only dtype=TYPE is", pair);
    qualifiers.type = parse_type(pair.substr(pair.find('=') + 1));
    rest = rest.substr(0, comma);
  }
}

}  // namespace

NamedFile split_input(std::string_view argument) {
  for (std::size_t end = argument.size(); end != none && end > 0;
       end = argument.find_last_of(":,", end - 1)) {
    std::error_code ignored;
    if (std::filesystem::exists(argument.substr(0, end), ignored)) return cut_at(argument, end);
  }
  return split_output(argument);
}

NamedFile split_output(std::string_view argument) {
  // A tensor's name may end in anything, an extension included.
  constexpr std::string_view container = ".safetensors:";
  if (const std::size_t at = argument.find(container); at != none) {
    return cut_at(argument, at + container.size() - 1);
  }
  if (const std::size_t end = end_of_extension(argument); end != none) return cut_at(argument, end);
  const std::size_t folder_end = argument.rfind('/');
  const std::size_t name = folder_end == none ? 0 : folder_end;
  return cut_at(argument, std::min(argument.find(':', name), argument.find(",dtype=", name)));
}

Qualifiers parse_qualifiers(std::string_view rest, bool names_tensor) {
  Qualifiers qualifiers;
  parse_keywords(rest, qualifiers);
  if (rest.empty()) return qualifiers;
  if (!rest.starts_with(':'))
    refuse("'{}' after the file's name is not of the form ,KEY=VALUE", rest);
  rest.remove_prefix(1);
  if (names_tensor) {
    qualifiers.tensor = rest;
    return qualifiers;
  }
  const std::vector<std::string_view> fields = split(rest, ":");
  if (fields.size() > 2) {
    refuse("layout '{}' is not supported; a raw file is row-major, named FILE:TYPE:SHAPE",
           fields[2]);
  }
  const Type type = parse_type(fields[0]);
  if (qualifiers.type.value_or(type) != type) refuse("two different types are stated; keep one");
  qualifiers.type = type;
  if (fields.size() == 2) qualifiers.shape = parse_shape(fields[1]);
  return qualifiers;
}

Dims parse_shape(std::string_view text) {
  Dims shape;
  for (const std::string_view field : split(text, "xX")) {
    std::int64_t size = 0;
    const char* const end = field.data() + field.size();
    const auto [stop, error] = std::from_chars(end - field.size(), end, size);
    if (error != std::errc() || stop != end || size < 0) {
      refuse("'{}' is not a shape; join whole numbers with x, as in 128x4096", text);
    }
    shape.push_back(size);
  }
  return shape;
}

}  // namespace tilemul::io
