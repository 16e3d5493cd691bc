// The SVG pictures of `check` and `explain`.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "io/output_file.hpp"
#include "tilemul/check.hpp"
#include "tilemul/explain.hpp"

namespace tilemul::cli {

/// Opened before the work starts, so that a bad path costs no time. Without a path it does nothing.
class PictureFile {
 public:
  explicit PictureFile(const std::optional<std::string>& path);

  void draw(const CheckReport& report);
  void draw(const Explanation& explanation, const std::string& title);

 private:
  void write(const std::string& svg);

  std::filesystem::path path_;
  std::optional<io::OutputFile> file_;
};

}  // namespace tilemul::cli
