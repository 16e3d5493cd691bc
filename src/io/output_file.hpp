// A file that is written whole or not at all.
#pragma once

#include <filesystem>
#include <string_view>

#include "base/descriptor.hpp"
#include "io/array.hpp"

namespace tilemul::io {

/// Writes beside the target and renames over it on `commit`. Where the file system allows, the
/// draft has no name until then, so even a killed process leaves nothing behind. A device, a pipe
/// or an inherited descriptor is written directly.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(Bytes bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void commit();

  /// Whether `commit` replaces a file, whose contents would then be lost.
  [[nodiscard]] bool replaces() const { return replaces_; }

 private:
  void open_draft();

  /// Empty when writing directly.
  std::filesystem::path target_;
  std::filesystem::path draft_;
  bool replaces_ = false;
  bool draft_has_name_ = false;
  Descriptor file_;
};

}  // namespace tilemul::io
