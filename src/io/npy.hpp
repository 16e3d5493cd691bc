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

/// What goes before contiguous row-major data. bf16 is described as two-byte void.
std::string npy_header(Type type, const Dims& shape);

}  // namespace tilemul::io
