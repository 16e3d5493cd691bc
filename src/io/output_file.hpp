// Where the command line writes: a file that is replaced whole or not at all, or a stream.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "base/files.hpp"
#include "io/array.hpp"

namespace tilemul::io {

/// Whether it stands for a descriptor that is already open, as "-" and /dev/stdout do.
bool is_stream_name(const std::filesystem::path& path);

/// A device, a pipe or an inherited descriptor is written directly, and a file through a `Draft`.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);

  void write(Bytes bytes) const { descriptor().write(bytes); }
  void write(std::string_view text) const { write(std::as_bytes(std::span(text))); }
  /// A pipe refuses this.
  void write_at(std::uint64_t offset, Bytes bytes) const;
  void prepare() {
    if (draft_) draft_->prepare();
  }
  void commit() {
    if (draft_) draft_->commit();
  }

  /// Whether `commit` replaces a file, whose contents would then be lost.
  [[nodiscard]] bool replaces() const { return replaces_; }

 private:
  [[nodiscard]] const Descriptor& descriptor() const { return draft_ ? draft_->file() : stream_; }

  std::optional<Draft> draft_;
  Descriptor stream_;
  bool replaces_ = false;
};

}  // namespace tilemul::io
