// The one place that decides a file's format: an input's by its contents, an output's by its name.
#pragma once

#include <cstdint>
#include <filesystem>

#include "io/input_file.hpp"
#include "io/operand_spec.hpp"

namespace tilemul::io {

enum class Format : std::uint8_t { npy, npz, safetensors, index, packed, raw, svg };

/// Whether an argument goes on to name one of the file's tensors.
constexpr bool names_tensors(Format format) {
  return format == Format::npz || format == Format::safetensors || format == Format::index;
}

/// Throws if tilemul cannot read it, saying what it is.
Format format_of_input(const InputFile& file, const NamedFile& name);

/// For a tensor. Throws if the name promises a format that tilemul does not write, or if other
/// tensors would be lost.
Format format_of_output(const NamedFile& name);

/// The same refusals, for a file that can only be `Format::packed` or `Format::svg`.
void require_fit_for(Format format, const std::filesystem::path& path);

}  // namespace tilemul::io
