// Formats that people have and tilemul does not take, so that an error can name them.
#pragma once

#include <filesystem>
#include <string_view>

#include "io/input_file.hpp"

namespace tilemul::io {

struct ForeignFormat {
  std::string_view description;
  /// Separated by spaces.
  std::string_view endings;
  /// What its files start with, if that is long enough to rely on.
  std::string_view magic = {};
  /// Python that converts the file `source` to the file `target`, whose ending follows. In it,
  /// {0} is a table's delimiter, and {1} whether PyTorch can load the file without running it.
  std::string_view script = {};
  std::string_view target_ending = ".npy";
  std::string_view advice = {};
  /// Whether one file can be a whole model.
  bool holds_many = false;
};

extern const ForeignFormat plain_text;

/// Judged by its start.
bool is_text(const InputFile& file);

/// Each is null if it knows of none.
const ForeignFormat* foreign_by_contents(const InputFile& file);
const ForeignFormat* foreign_by_name(const std::filesystem::path& path);

[[noreturn]] void refuse_to_read(const ForeignFormat& format, const InputFile& file,
                                 const std::filesystem::path& path);
[[noreturn]] void refuse_to_write(const ForeignFormat& format, const std::filesystem::path& path);

}  // namespace tilemul::io
