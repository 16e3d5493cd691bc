// Reading the tensor that a command-line argument names. Errors begin with the file.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "io/array.hpp"
#include "io/file_format.hpp"
#include "io/operand_spec.hpp"
#include "tilemul/quantized.hpp"

namespace tilemul::io {

/// With its scales and zero points, if the argument or a packed file has any.
Array read_operand(std::string_view argument);

/// What an output of this format holds now. Its errors do not name the file.
Array read_old_output(const std::filesystem::path& path, Format format, const Qualifiers& stated);

/// Reads the parameters that arguments name, and keeps their memory alive.
class Parameters {
 public:
  /// A number or a tensor, which may also be of bool or of integers that fit 32 bits.
  Parameter read(const std::optional<std::string_view>& argument);

 private:
  std::vector<Array> arrays_;
};

}  // namespace tilemul::io
