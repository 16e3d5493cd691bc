// A tensor as a file holds it, and the one rule for the type that it is read as.
#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"
#include "io/array.hpp"

namespace tilemul::io {

struct StoredType {
  /// `opaque` is bits of no stated meaning, which is how NumPy saves bf16 and fp8.
  enum class Kind : std::uint8_t { signed_integer, unsigned_integer, boolean, opaque, other };

  /// Such as "int64", for messages.
  std::string name;
  /// Empty where tilemul lacks it.
  std::optional<Type> type;
  Kind kind = Kind::other;
  int bytes = 0;

  static StoredType of(Type type);
  static StoredType integer(bool is_signed, int bytes);
};

struct StoredTensor {
  FileContents data;
  StoredType element;
  Dims shape;
  bool is_column_major = false;
  bool is_big_endian = false;

  /// The bytes that its elements take, or empty if they cannot be read at all.
  [[nodiscard]] std::optional<std::size_t> needed_bytes() const;
};

/// Its own type, or its bits as `stated`. It is copied only to put its bytes in order.
Array read_as(const StoredTensor& tensor, std::optional<Type> stated);

/// The same, but bools are read as u8, and integers of any other width as i32.
Array read_as_parameter(const StoredTensor& tensor);

/// Whether `stated` reads what look like whole numbers as the bits of floats. Where the file's
/// format has such floats, that is seldom meant.
bool reads_numbers_as_bits(const StoredType& element, Type stated);

}  // namespace tilemul::io
