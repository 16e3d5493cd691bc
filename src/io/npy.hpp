// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <string>

#include "io/input_file.hpp"
#include "io/stored_tensor.hpp"

namespace tilemul::io {

bool is_npy(const InputFile& file);

StoredTensor read_npy(const InputFile& file);

/// What goes before contiguous row-major data. A float that NumPy lacks is described as void, and
/// 4-bit codes as the bytes that hold them.
std::string npy_header(Type type, const Dims& shape);

}  // namespace tilemul::io
