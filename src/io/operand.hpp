// Reading and writing the tensor that a command-line argument names. Errors begin with the file.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/array.hpp"
#include "io/operand_spec.hpp"
#include "io/output_file.hpp"
#include "tilemul/packed.hpp"

namespace tilemul::io {

/// With its scales and zero points, if the argument or a packed file has any.
Array read_operand(std::string_view argument);

/// The place is tried before `make` is called, and is written whole or not at all.
void write_packed(const std::filesystem::path& path, const std::function<Packed()>& make);

/// Reads the parameters that arguments name, and keeps their memory alive.
class Parameters {
 public:
  /// A number or a tensor, which may also be of NumPy's int64 or bool.
  Parameter read(const std::optional<std::string_view>& argument);

 private:
  std::vector<Array> arrays_;
};

/// Opened before the work starts, so that a bad path costs no time. Nothing changes until `write`.
class Output {
 public:
  explicit Output(std::string_view argument);

  [[nodiscard]] const Qualifiers& stated() const { return qualifiers_; }
  /// The file, and the tensor within it.
  [[nodiscard]] std::string place() const;
  /// Throws if the argument states another shape.
  void require_shape(const Dims& shape) const;
  /// What the file holds now, which must have this shape. A raw file is read as `type`.
  [[nodiscard]] Array previous(std::optional<Type> type, const Dims& shape) const;
  void write(const OwnedArray& array) { write_together({{this, array}}); }
  /// No file is replaced until all have been written.
  static void write_together(const std::vector<std::pair<Output*, OwnedArray>>& writes);

 private:
  [[nodiscard]] std::string canonical_path() const;
  /// Only a safetensors file takes more than one.
  void write_draft(const std::map<std::string, OwnedArray>& arrays) const;
  [[nodiscard]] std::string tensor_name() const { return qualifiers_.tensor.value_or("c"); }

  NamedFile name_;
  Format format_ = Format::npy;
  Qualifiers qualifiers_;
  std::unique_ptr<OutputFile> file_;
};

}  // namespace tilemul::io
