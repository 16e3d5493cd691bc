// The command line's grammar for a tensor in a file:
//
//     x.npy[:TYPE]    x.npz:NAME    x.safetensors:NAME    FOLDER:NAME    x.bin:TYPE:SHAPE[:nz|:zn]
//
// then any of ,dtype=TYPE ,scale=VALUE ,zero_point=VALUE ,block=RxC ,global_scale=VALUE
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tilemul/dims.hpp"
#include "tilemul/quantized.hpp"

namespace tilemul::io {

/// An argument cut where the file's name ends.
struct NamedFile {
  std::filesystem::path path;
  /// Empty, or starting with ':' or ','.
  std::string rest;
};

/// Takes the longest name that exists, so that names may hold ':' and ','.
NamedFile split_input(std::string_view argument);
/// The file may not exist, so the cut is made after its extension.
NamedFile split_output(std::string_view argument);

/// In any letter case. `ending` is in lower case.
bool has_ending(std::string_view name, std::string_view ending);

/// What follows the file's name.
struct Qualifiers {
  std::optional<Type> type;
  std::optional<Dims> shape;
  std::optional<std::string> tensor;
  Layout layout = Layout::strided;
  /// Each is a number, or names another tensor.
  std::optional<std::string> scale;
  std::optional<std::string> zero_point;
  std::optional<std::string> global_scale;
  std::optional<Block> block;

  [[nodiscard]] bool quantizes() const { return scale || zero_point || global_scale || block; }
};

/// After an archive comes a tensor's name; after any other file, a type and perhaps a shape.
Qualifiers parse_qualifiers(std::string_view rest, bool names_tensor);

/// Throws if NZ or ZN is stated, which only a raw file can be.
void require_plain_layout(const Qualifiers& stated);

/// Reads "128x4096".
Dims parse_shape(std::string_view text);
Block parse_block(std::string_view text);

/// Empty unless all of `text` is a number.
std::optional<double> parse_number(std::string_view text);

std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// Cuts at the commas that neither start a keyword nor belong to a file's name.
std::vector<std::string_view> split_list(std::string_view text);

}  // namespace tilemul::io
