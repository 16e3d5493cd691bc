// The contents of a file, mapped rather than copied.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "io/array.hpp"

namespace tilemul::io {

struct InputFile {
  std::shared_ptr<const void> storage;
  Bytes bytes;

  [[nodiscard]] std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

  /// The unsigned little-endian number in `count` bytes at `offset`, which must exist.
  [[nodiscard]] std::uint64_t number_at(std::size_t offset, std::size_t count) const;
};

/// Maps a regular file, and reads anything else, such as a pipe, to its end.
InputFile read_file(const std::filesystem::path& path);

}  // namespace tilemul::io
