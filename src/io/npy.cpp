// NumPy's .npy format: a magic string, a version, a length, a Python dictionary, then the data.
#include "io/npy.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <ranges>

namespace tilemul::io {
namespace {

static_assert(std::endian::native == std::endian::little, "files are mapped as little-endian");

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

std::string_view code_of(std::string_view descr) {
  return descr.substr(std::min(descr.find_first_not_of("<>=|"), descr.size()));
}

std::size_t element_bytes(Type type) { return storage_bytes(type, {}); }

/// The type of one element as the file holds it. ml_dtypes keeps a 4-bit code in a byte of its own.
Type type_of_data(std::string_view descr, std::optional<Type> stated) {
  const std::string_view code = code_of(descr);
  for (const auto& [name, type] : numpy_types) {
    if (code == name) return type;
  }
  const bool opaque =
      code.starts_with('V') || code.starts_with('u') || code.starts_with('i') || code == "f1";
  if (stated && opaque) {
    if (code.substr(1) == std::to_string(element_bytes(*stated))) return *stated;
    refuse("it holds '{:.40}', which is not the size of {}", descr, name_of(*stated));
  }
  if (code == "V2" || code == "u2" || code == "V1" || code == "f1") {
    refuse("it holds '{:.40}', which does not say what the bits mean; add {} to its name", descr,
           code.ends_with('2')
               ? ":bf16 or :f16"
               : "its type, which is one of :e4m3, :e5m2, :hif8, :e8m0, :e2m1, :i4 and :u4,");
  }
  refuse(
      "it holds '{}', which is not supported; save it as a float of up to 64 bits, int8, uint8 or "
      "int32",
      descr.substr(0, 40));
}

Array swap_bytes(const ConstView& view) {
  const OwnedArray copy(view);
  const std::size_t element = element_bytes(view.type());
  for (std::size_t at = 0; at < copy.bytes().size(); at += element) {
    std::ranges::reverse(copy.bytes().subspan(at, element));
  }
  return copy.shared();
}

/// One element in each `element_bytes`. Fortran order is the row-major order of the reversed shape.
ConstView elements_at(const void* data, Type type, const Dims& shape, bool fortran_order) {
  Dims stored;
  Dims order;
  for (int index = 0; index < shape.rank(); ++index) {
    order.push_back(fortran_order ? shape.rank() - 1 - index : index);
    stored.push_back(shape[static_cast<int>(order[index])]);
  }
  const ConstView whole_bytes(data, bits_of(type) == 4 ? Type::u8 : type, stored);
  return ConstView(data, type, stored, ByteStrides(whole_bytes.byte_strides())).permuted(order);
}

struct Contents {
  std::string_view descr;
  bool fortran_order;
  Dims shape;
  Bytes data;
};

Contents read_contents(const InputFile& file) {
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
  return {*header.descr, *header.fortran_order, *header.shape, file.bytes.subspan(data_offset)};
}

Array read_elements(const InputFile& file, const Contents& contents, Type type) {
  const std::size_t needed = storage_bytes(bits_of(type) == 4 ? Type::u8 : type, contents.shape);
  if (contents.data.size() < needed) {
    refuse("it is cut off: {} of shape {} needs {} bytes of data, but it has {}", name_of(type),
           to_string(contents.shape), needed, contents.data.size());
  }
  const ConstView view =
      elements_at(contents.data.data(), type, contents.shape, contents.fortran_order);
  return contents.descr.starts_with('>') && bits_of(type) > 8 ? swap_bytes(view)
                                                              : Array{file.storage, view};
}

}  // namespace

bool is_npy(const InputFile& file) { return file.text().starts_with(magic); }

Array read_npy(const InputFile& file, std::optional<Type> stated) {
  const Contents contents = read_contents(file);
  const Array array = read_elements(file, contents, type_of_data(contents.descr, stated));
  return stated ? reinterpreted(array, *stated) : array;
}

std::optional<Array> read_npy_of_int64_or_bool(const InputFile& file) {
  const Contents contents = read_contents(file);
  if (code_of(contents.descr) == "b1") return read_elements(file, contents, Type::u8);
  if (code_of(contents.descr) != "i8") return std::nullopt;
  // They are put in order as the floats of their size.
  const OwnedArray wide(read_elements(file, contents, Type::f64).view);
  const OwnedArray narrow(Type::i32, contents.shape);
  for (std::size_t index = 0; index < wide.bytes().size() / sizeof(std::int64_t); ++index) {
    const std::int64_t value = static_cast<const std::int64_t*>(wide.view().data())[index];
    if (!std::in_range<std::int32_t>(value))
      refuse("it holds {}, which does not fit 32 bits", value);
    static_cast<std::int32_t*>(narrow.view().data())[index] = static_cast<std::int32_t>(value);
  }
  return narrow.shared();
}

std::string npy_header(Type type, const Dims& shape) {
  if (bits_of(type) == 4) return npy_header(Type::u8, shape_of_pairs(shape));
  const auto* const known =
      std::ranges::find(numpy_types, type, &std::pair<std::string_view, Type>::second);
  const std::string descr = known == numpy_types.end()
                                ? fmt::format("|V{}", element_bytes(type))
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
