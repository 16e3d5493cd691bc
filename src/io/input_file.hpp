// The contents of a file, mapped rather than copied.
#pragma once

#include <filesystem>
#include <string_view>

#include "base/files.hpp"
#include "io/array.hpp"

namespace tilemul::io {

/// The limit of the safetensors format, to which .npy headers and indexes are held too.
inline constexpr std::uint64_t largest_header = 100'000'000;

struct InputFile : FileContents {
  [[nodiscard]] std::string_view text() const { return text_of(bytes); }

  /// The unsigned little-endian number in `count` bytes at `offset`, which must exist.
  [[nodiscard]] std::uint64_t number_at(std::size_t offset, std::size_t count) const;
};

/// Maps a regular file, and reads anything else, such as a pipe, to its end. "-" is standard input,
/// which any number of calls may ask for.
InputFile read_file(const std::filesystem::path& path);

}  // namespace tilemul::io
