// From the bytes of a tensor in a file to a view of them.
#include "io/stored_tensor.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace tilemul::io {
namespace {

static_assert(std::endian::native == std::endian::little, "files are mapped as little-endian");

using Kind = StoredType::Kind;

bool holds_integers(const StoredType& element) {
  return element.kind == Kind::signed_integer || element.kind == Kind::unsigned_integer;
}

/// A type in which elements of this size can be moved unchanged.
std::optional<Type> carrier_of(int bytes) {
  for (const Type type : {Type::u8, Type::f16, Type::i32, Type::f64}) {
    if (bits_of(type) / 8 == bytes) return type;
  }
  return std::nullopt;
}

/// Column-major order is the row-major order of the reversed shape. A 4-bit code of an opaque
/// array has a byte to itself, as in ml_dtypes.
ConstView elements_of(const StoredTensor& tensor, Type type) {
  const void* const data = tensor.data.bytes.data();
  if (tensor.element.bytes == 0) return {data, type, tensor.shape};
  Dims stored;
  Dims order;
  for (int index = 0; index < tensor.shape.rank(); ++index) {
    order.push_back(tensor.is_column_major ? tensor.shape.rank() - 1 - index : index);
    stored.push_back(tensor.shape[static_cast<int>(order[index])]);
  }
  const ConstView whole_bytes(data, bits_of(type) == 4 ? Type::u8 : type, stored);
  return ConstView(data, type, stored, ByteStrides(whole_bytes.byte_strides())).permuted(order);
}

Array in_native_order(const StoredTensor& tensor, Type type) {
  const ConstView view = elements_of(tensor, type);
  if (!tensor.is_big_endian || tensor.element.bytes < 2) return {tensor.data.storage, view};
  const OwnedArray copy(view);
  for (std::size_t at = 0; at < copy.bytes().size(); at += tensor.element.bytes)
    std::ranges::reverse(copy.bytes().subspan(at, tensor.element.bytes));
  return copy.shared();
}

[[noreturn]] void refuse_type(const StoredType& element) {
  const bool may_be_bits = element.kind == Kind::opaque || element.name == "uint16";
  if (may_be_bits && element.bytes <= 2) {
    refuse("it holds {}, which does not say what the bits mean; add {} to its name", element.name,
           element.bytes == 2
               ? ":bf16 or :f16"
               : "its type, which is one of :e4m3, :e5m2, :hif8, :e8m0, :e2m1, :i4 and :u4,");
  }
  refuse("it holds {}, which is not supported; {}", element.name, remedy_for_type(element.name));
}

std::int32_t narrowed(Bytes integer, bool is_signed) {
  const bool is_negative = is_signed && integer.back() >= std::byte{0x80};
  std::int64_t value = is_negative ? -1 : 0;
  std::memcpy(&value, integer.data(), integer.size());
  if (!is_signed && value < 0)
    refuse("it holds {}, which does not fit 32 bits", static_cast<std::uint64_t>(value));
  if (!std::in_range<std::int32_t>(value)) refuse("it holds {}, which does not fit 32 bits", value);
  return static_cast<std::int32_t>(value);
}

}  // namespace

StoredType StoredType::of(Type type) {
  return {std::string(name_of(type)), type, is_integer(type) ? Kind::signed_integer : Kind::other,
          bits_of(type) / 8};
}

StoredType StoredType::integer(bool is_signed, int bytes) {
  const std::string name = fmt::format("{}int{}", is_signed ? "" : "u", 8 * bytes);
  return {name, find_type(name), is_signed ? Kind::signed_integer : Kind::unsigned_integer, bytes};
}

std::optional<std::size_t> StoredTensor::needed_bytes() const {
  const std::optional<Type> sized_like = element.type ? element.type : carrier_of(element.bytes);
  if (!sized_like) return std::nullopt;
  return storage_bytes(*sized_like, shape);
}

Array read_as(const StoredTensor& tensor, std::optional<Type> stated) {
  const StoredType& element = tensor.element;
  if (element.type) {
    const Array array = in_native_order(tensor, *element.type);
    return stated ? reinterpreted(array, *stated) : array;
  }
  if (!stated || (!holds_integers(element) && element.kind != Kind::opaque)) refuse_type(element);
  if (std::max(bits_of(*stated) / 8, 1) == element.bytes) return in_native_order(tensor, *stated);
  // No checkpoint packs codes in 64-bit words, and whoever states i8 for int64 hopes to convert.
  const std::optional<Type> word = carrier_of(element.bytes);
  if (!holds_integers(element) || !word || element.bytes > 4 || bits_of(*stated) > 8) {
    refuse("it holds {}, which is not the size of {}; a stated type never converts", element.name,
           name_of(*stated));
  }
  return codes_in_words(in_native_order(tensor, *word), *stated);
}

Array read_as_parameter(const StoredTensor& tensor) {
  const StoredType& element = tensor.element;
  const std::optional<Type> word = carrier_of(element.bytes);
  if (element.kind == Kind::boolean) return in_native_order(tensor, Type::u8);
  // Scales in uint16 are more likely to be the bits of bf16 than to be whole numbers.
  if (element.type || !holds_integers(element) || !word || element.name == "uint16")
    return read_as(tensor, std::nullopt);
  const OwnedArray wide(in_native_order(tensor, *word).view);
  const OwnedArray narrow(Type::i32, tensor.shape);
  auto* next = static_cast<std::int32_t*>(narrow.view().data());
  const bool is_signed = element.kind == Kind::signed_integer;
  for (std::size_t at = 0; at < wide.bytes().size(); at += element.bytes)
    *next++ = narrowed(wide.bytes().subspan(at, element.bytes), is_signed);
  return narrow.shared();
}

bool reads_numbers_as_bits(const StoredType& element, Type stated) {
  return holds_integers(element) && element.name != "uint16" &&
         (stated == Type::f16 || stated == Type::f32 || stated == Type::f64);
}

}  // namespace tilemul::io
