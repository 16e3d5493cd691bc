// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <optional>
#include <string>

#include "io/input_file.hpp"

namespace tilemul::io {

bool is_npy(const InputFile& file);

/// `stated` gives the type of data that NumPy stored as void or integers, as it does for bf16.
/// Only a big-endian file is copied.
Array read_npy(const InputFile& file, std::optional<Type> stated);

/// A file of int64, NumPy's usual integer, as i32, or one of bool as u8; empty for any other file.
std::optional<Array> read_npy_of_int64_or_bool(const InputFile& file);

/// What goes before contiguous row-major data. A float that NumPy lacks is described as void, and
/// 4-bit codes as the bytes that hold them.
std::string npy_header(Type type, const Dims& shape);

}  // namespace tilemul::io
