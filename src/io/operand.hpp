// Reading and writing the tensor that a command-line argument names. Errors begin with the file.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/array.hpp"
#include "io/operand_spec.hpp"
#include "io/output_file.hpp"

namespace tilemul::io {

Array read_operand(std::string_view argument);

/// Opened before the work starts, so that a bad path costs no time. Nothing changes until `write`.
class Output {
 public:
  explicit Output(std::string_view argument);

  [[nodiscard]] std::optional<Type> stated_type() const { return qualifiers_.type; }
  /// Throws if the argument states another shape.
  void require_shape(const Dims& shape) const;
  /// What the file holds now, which must have this shape. A raw file is read as `type`.
  [[nodiscard]] Array previous(std::optional<Type> type, const Dims& shape) const;
  void write(const OwnedArray& array);

 private:
  [[nodiscard]] std::string tensor_name() const { return qualifiers_.tensor.value_or("c"); }

  NamedFile name_;
  Format format_ = Format::npy;
  Qualifiers qualifiers_;
  std::optional<OutputFile> file_;
};

}  // namespace tilemul::io
