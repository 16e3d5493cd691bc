// The command line's grammar for a tensor in a file.
#include "io/operand_spec.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <ranges>
#include <vector>

#include "base/text.hpp"
#include "io/array.hpp"

namespace tilemul::io {
namespace {

constexpr std::size_t none = std::string_view::npos;

NamedFile cut_at(std::string_view argument, std::size_t end) {
  end = std::min(end, argument.size());
  return {argument.substr(0, end), std::string(argument.substr(end))};
}

/// The end of the last known extension that ends the argument or is followed by a separator.
std::size_t end_of_extension(std::string_view argument) {
  for (std::size_t end = argument.size(); end != none && end > 0;
       end = argument.find_last_of(":,", end - 1)) {
    for (const std::string_view extension : {".npy", ".npz", ".safetensors", ".bin", ".raw"}) {
      if (has_ending(argument.substr(0, end), extension)) return end;
    }
  }
  return none;
}

constexpr std::array<std::string_view, 5> keywords{
    ",dtype=", ",scale=", ",zero_point=", ",block=", ",global_scale="};

std::size_t find_keyword(std::string_view text, std::size_t from) {
  std::size_t first = none;
  for (const std::string_view keyword : keywords) first = std::min(first, text.find(keyword, from));
  return first;
}

template <class Value>
void set_once(std::optional<Value>& target, Value value, std::string_view key) {
  if (target && *target != value) refuse("{} is stated twice; keep one", key);
  target = std::move(value);
}

/// Takes ",KEY=VALUE" pairs off the end of `rest`.
void parse_keywords(std::string_view& rest, Qualifiers& qualifiers) {
  // A value is checked when it is read, since the name of its file may hold anything.
  const std::size_t first = find_keyword(rest, 0);
  for (const std::string_view field : split(rest.substr(0, first), ",") | std::views::drop(1)) {
    if (field.find('=') != none) {
      refuse("keyword '{}' is unknown; use dtype, scale, zero_point, block or global_scale", field);
    }
  }
  for (std::size_t at = first; at != none; at = find_keyword(rest, at + 1)) {
    const std::string_view pair = rest.substr(0, find_keyword(rest, at + 1)).substr(at + 1);
    const std::string_view key = pair.substr(0, pair.find('='));
    const std::string value(pair.substr(key.size() + 1));
    if (value.empty()) refuse("{} has no value; give one after the '='", key);
    if (key == "dtype") set_once(qualifiers.type, parse_type(value), key);
    if (key == "block") set_once(qualifiers.block, parse_block(value), key);
    if (key == "scale") set_once(qualifiers.scale, value, key);
    if (key == "zero_point") set_once(qualifiers.zero_point, value, key);
    if (key == "global_scale") set_once(qualifiers.global_scale, value, key);
  }
  rest = rest.substr(0, first);
}

std::optional<Layout> find_layout(std::string_view name) {
  if (spells(name, "nz")) return Layout::nz;
  if (spells(name, "zn")) return Layout::zn;
  return spells(name, "nd") ? std::optional(Layout::strided) : std::nullopt;
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> fields;
  for (std::size_t end = 0; end != none; text.remove_prefix(end == none ? 0 : end + 1)) {
    end = text.find_first_of(separators);
    fields.push_back(text.substr(0, end));
  }
  return fields;
}

bool has_ending(std::string_view name, std::string_view ending) {
  return name.size() >= ending.size() && spells(name.substr(name.size() - ending.size()), ending);
}

NamedFile split_input(std::string_view argument) {
  // No longer name can be opened.
  for (std::size_t end = argument.size() < PATH_MAX ? argument.size()
                                                    : argument.find_last_of(":,", PATH_MAX);
       end != none && end > 0; end = argument.find_last_of(":,", end - 1)) {
    std::error_code ignored;
    if (std::filesystem::exists(argument.substr(0, end), ignored)) return cut_at(argument, end);
  }
  return split_output(argument);
}

NamedFile split_output(std::string_view argument) {
  // A keyword's value may name a file too.
  const std::string_view head = argument.substr(0, find_keyword(argument, 0));
  if (head == "-" || head.starts_with("-:")) return cut_at(argument, 1);
  if (head.find_first_of(".:", head.rfind('/') + 1) == none &&
      end_of_extension(argument) == argument.size()) {
    return cut_at(argument, none);
  }
  // A tensor's name may end in anything, an extension included.
  for (std::size_t colon = head.find(':'); colon != none; colon = head.find(':', colon + 1)) {
    for (const std::string_view archive : {".npz", ".safetensors", ".index.json"}) {
      if (has_ending(head.substr(0, colon), archive)) return cut_at(argument, colon);
    }
  }
  if (const std::size_t end = end_of_extension(head); end != none) return cut_at(argument, end);
  const std::size_t folder_end = head.rfind('/');
  const std::size_t name = folder_end == none ? 0 : folder_end;
  return cut_at(argument, std::min(head.find(':', name), head.size()));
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
  std::vector<std::string_view> fields = split(rest, ":");
  if (const std::optional<Layout> layout = find_layout(fields.back())) {
    qualifiers.layout = *layout;
    fields.pop_back();
    if (fields.empty()) return qualifiers;
  }
  if (fields.size() > 2) {
    refuse("layout '{}' is not supported; a raw file is named FILE:TYPE:SHAPE, then :nz or :zn",
           fields[2]);
  }
  const Type type = parse_type(fields[0]);
  if (qualifiers.type.value_or(type) != type) refuse("two different types are stated; keep one");
  qualifiers.type = type;
  if (fields.size() == 2) qualifiers.shape = parse_shape(fields[1]);
  return qualifiers;
}

void require_plain_layout(const Qualifiers& stated) {
  if (stated.layout != Layout::strided) {
    refuse("only a raw file can be laid out as NZ or ZN; name it like x.bin:f16:128x64:nz");
  }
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

Block parse_block(std::string_view text) {
  const Dims sizes = parse_shape(text);
  if (sizes.rank() != 2) refuse("block '{}' is not ROWSxCOLUMNS, as in 32x1", text);
  return {sizes[0], sizes[1]};
}

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(end - text.size(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

std::vector<std::string_view> split_list(std::string_view text) {
  // Each comma is tried against the file system, at every other one.
  constexpr int most_commas = 64;
  if (std::ranges::count(text, ',') > most_commas) refuse("it has over {} commas", most_commas);
  std::vector<std::string_view> items;
  std::size_t start = 0;
  for (std::size_t comma = text.find(','); comma != none; comma = text.find(',', comma + 1)) {
    const std::filesystem::path file = split_input(text.substr(start)).path;
    std::error_code ignored;
    const bool in_name =
        start + file.native().size() > comma && std::filesystem::exists(file, ignored);
    if (in_name || find_keyword(text, comma) == comma) continue;
    items.push_back(text.substr(start, comma - start));
    start = comma + 1;
  }
  items.push_back(text.substr(start));
  return items;
}

}  // namespace tilemul::io
