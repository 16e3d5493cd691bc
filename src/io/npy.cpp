// NumPy's .npy format: a magic string, a version, a length, a Python dictionary, then the data.
#include "io/npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace tilemul::io {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t length_offset = magic.size() + 2;

struct Header {
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<Dims> shape;
};

/// Reads the few Python literals that a header of plain numbers can hold.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    expect("{");
    while (!take("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (take("[")) refuse("it holds records; save one field of them as a plain float array");
        header.descr = string();
      } else if (key == "fortran_order") {
        header.fortran_order = boolean();
      } else if (key == "shape") {
        header.shape = tuple();
      } else {
        refuse("its .npy header is damaged: it has an unknown key '{}'", key.substr(0, 40));
      }
      if (!take(",") && !rest_.starts_with('}')) damaged("',' or '}'");
    }
    return header;
  }

 private:
  [[noreturn]] static void damaged(std::string_view expected) {
    refuse("its .npy header is damaged: expected {}", expected);
  }

  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!take(token)) damaged(fmt::format("'{}'", token));
  }

  std::string_view string() {
    take("u");  // Python 2 wrote this prefix.
    const char quote = take("'") ? '\'' : '"';
    if (quote == '"' && !take("\"")) damaged("a string");
    const std::size_t end = rest_.find(quote);
    if (end == std::string_view::npos) damaged("the end of a string");
    const std::string_view value = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return value;
  }

  bool boolean() {
    if (take("True")) return true;
    if (!take("False")) damaged("True or False");
    return false;
  }

  Dims tuple() {
    Dims sizes;
    expect("(");
    while (!take(")")) {
      std::int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc()) damaged("a size");
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      sizes.push_back(size);
      take("L");  // Python 2 wrote this suffix.
      if (!take(",") && !rest_.starts_with(')')) damaged("',' or ')'");
    }
    return sizes;
  }

  std::string_view rest_;
};

constexpr std::array<std::pair<std::string_view, Type>, 6> numpy_types{{{"f8", Type::f64},
                                                                        {"f4", Type::f32},
                                                                        {"f2", Type::f16},
                                                                        {"i4", Type::i32},
                                                                        {"i1", Type::i8},
                                                                        {"u1", Type::u8}}};

/// `descr` is a byte order, a letter and a size in bytes, such as "<f4".
StoredType type_of_descr(std::string_view descr) {
  using Kind = StoredType::Kind;
  const std::string_view code =
      descr.substr(std::min(descr.find_first_not_of("<>=|"), descr.size()));
  const std::string quoted = fmt::format("'{:.40}'", descr);
  const char letter = code.empty() ? ' ' : code[0];
  int bytes = 0;
  for (const int size : {1, 2, 4, 8, 16, 32}) {
    if (code == fmt::format("{}{}", letter, size)) bytes = size;
  }
  if (bytes == 0) return {quoted, std::nullopt};
  if (letter == 'i' || letter == 'u') return StoredType::integer(letter == 'i', bytes);
  for (const auto& [name, type] : numpy_types) {
    if (code == name) return StoredType::of(type);
  }
  if (code == "b1") return {"bool", std::nullopt, Kind::boolean, 1};
  if (letter == 'V' || code == "f1") return {quoted, std::nullopt, Kind::opaque, bytes};
  return {letter == 'c' ? fmt::format("complex{}", 8 * bytes) : quoted, std::nullopt};
}

}  // namespace

bool is_npy(const InputFile& file) { return file.text().starts_with(magic); }

StoredTensor read_npy(const InputFile& file) {
  const std::size_t size = file.bytes.size();
  const auto require_header = [&](std::size_t end) {
    if (size < end) refuse("it is cut off: it ends at byte {}, inside its .npy header", size);
  };
  require_header(length_offset);
  const std::uint64_t version = file.number_at(magic.size(), 1);
  if (version < 1 || version > 3) refuse("it is .npy version {}; only 1 to 3 are known", version);
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  const std::size_t text_offset = length_offset + length_bytes;
  require_header(text_offset);
  const std::uint64_t length = file.number_at(length_offset, length_bytes);
  if (length > largest_header)
    refuse("its .npy header claims {} bytes; at most {} are read", length, largest_header);
  const std::size_t data_offset = text_offset + length;
  require_header(data_offset);

  const Header header =
      HeaderParser(file.text().substr(text_offset, data_offset - text_offset)).parse();
  if (!header.descr || !header.fortran_order || !header.shape) {
    refuse("its .npy header is damaged: it lacks descr, fortran_order or shape");
  }
  const StoredTensor tensor{{file.storage, file.bytes.subspan(data_offset)},
                            type_of_descr(*header.descr),
                            *header.shape,
                            *header.fortran_order,
                            header.descr->starts_with('>')};
  if (const std::size_t needed = tensor.needed_bytes().value_or(0); size - data_offset < needed) {
    refuse("it is cut off: {} of shape {} needs {} bytes of data, but it has {}",
           tensor.element.name, to_string(tensor.shape), needed, size - data_offset);
  }
  return tensor;
}

std::string npy_header(Type type, const Dims& shape) {
  if (bits_of(type) == 4) return npy_header(Type::u8, shape_of_pairs(shape));
  const auto* const known =
      std::ranges::find(numpy_types, type, &std::pair<std::string_view, Type>::second);
  const std::string descr = known == numpy_types.end()
                                ? fmt::format("|V{}", bits_of(type) / 8)
                                : fmt::format("{}{}", bits_of(type) == 8 ? '|' : '<', known->first);
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 descr, fmt::join(shape, ", "), shape.rank() == 1 ? "," : "");
  // The data starts on a multiple of 64 bytes, after a newline.
  text.append(63 - ((length_offset + 2 + text.size()) % 64), ' ') += '\n';
  const std::array<char, 4> version_and_length{1, 0, static_cast<char>(text.size() % 256),
                                               static_cast<char>(text.size() / 256)};
  return std::string(magic).append(version_and_length.data(), version_and_length.size()) + text;
}

}  // namespace tilemul::io
