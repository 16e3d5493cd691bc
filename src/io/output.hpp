// Writing the tensor that a command-line argument names. Errors begin with the file.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/array.hpp"
#include "io/file_format.hpp"
#include "io/output_file.hpp"
#include "tilemul/packed.hpp"

namespace tilemul::io {

/// The place is tried before `make` is called, and is written whole or not at all.
void write_packed(const std::filesystem::path& path, const std::function<Packed()>& make);

/// Opened before the work starts, so that a bad path costs no time. Nothing changes until `write`.
class Output {
 public:
  /// Only a .npz archive heeds `compress`.
  explicit Output(std::string_view argument, bool compress = false);

  [[nodiscard]] const Qualifiers& stated() const { return qualifiers_; }
  /// The file, and the tensor within it.
  [[nodiscard]] std::string place() const;
  /// Throws if it was asked to compress, and cannot.
  void require_compression_fits() const;
  /// Throws if the argument states another shape.
  void require_shape(const Dims& shape) const;
  /// What the file holds now, which must have this shape. A raw file is read as `type`.
  [[nodiscard]] Array previous(std::optional<Type> type, const Dims& shape) const;
  void write(const OwnedArray& array) { write_together({{this, array}}); }
  /// No file is replaced until all have been written.
  static void write_together(const std::vector<std::pair<Output*, OwnedArray>>& writes);

 private:
  [[nodiscard]] std::string canonical_path() const;
  /// Only an archive takes more than one.
  void write_draft(const std::map<std::string, OwnedArray>& arrays) const;
  [[nodiscard]] std::string tensor_name() const { return qualifiers_.tensor.value_or("c"); }

  NamedFile name_;
  Format format_ = Format::npy;
  bool compress_;
  Qualifiers qualifiers_;
  std::unique_ptr<OutputFile> file_;
};

}  // namespace tilemul::io
