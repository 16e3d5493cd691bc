// The one place that decides a file's format: an input's by its contents, an output's by its name.
#include "io/file_format.hpp"

#include <algorithm>
#include <array>

#include "io/foreign_formats.hpp"
#include "io/npy.hpp"
#include "io/npz.hpp"
#include "io/output_file.hpp"
#include "io/safetensors.hpp"
#include "io/zip.hpp"
#include "tilemul/packed.hpp"

namespace tilemul::io {
namespace {

struct OwnFormat {
  Format format;
  std::string_view ending;
  std::string_view description;
};

constexpr std::array own_formats{
    OwnFormat{Format::npy, ".npy", "a .npy file"},
    OwnFormat{Format::npz, ".npz", "a .npz archive"},
    OwnFormat{Format::safetensors, ".safetensors", "a safetensors file"},
    OwnFormat{Format::index, ".index.json", "a checkpoint's index"},
    OwnFormat{Format::packed, ".packed", "a packed file"},
    OwnFormat{Format::raw, ".bin", "raw data"},
    OwnFormat{Format::raw, ".raw", "raw data"},
    OwnFormat{Format::svg, ".svg", "an SVG picture"}};

std::string_view description_of(Format format) {
  return std::ranges::find(own_formats, format, &OwnFormat::format)->description;
}

std::optional<Format> format_by_name(const std::filesystem::path& path) {
  for (const OwnFormat& own : own_formats) {
    if (has_ending(path.native(), own.ending)) return own.format;
  }
  return std::nullopt;
}

/// Raw data can start with any bytes, so the header's length must be believable too.
bool seems_safetensors(const InputFile& file) {
  return is_safetensors(file) && file.number_at(0, 8) >= 2 &&
         file.number_at(0, 8) < file.bytes.size();
}

/// Of the formats that tilemul reads. Another program's zip archive passes for .npz.
std::optional<Format> format_by_contents(const InputFile& file) {
  if (is_npy(file)) return Format::npy;
  if (Packed::recognises(file.bytes)) return Format::packed;
  if (seems_safetensors(file)) return Format::safetensors;
  if (is_zip(file)) return Format::npz;
  if (is_text(file) &&
      file.text().substr(0, largest_header).find("\"weight_map\"") != std::string_view::npos)
    return Format::index;
  return std::nullopt;
}

/// Whether the argument states a type and a shape that account for every byte of the file.
bool is_stated_raw(const InputFile& file, std::string_view rest) try {
  const Qualifiers stated = parse_qualifiers(rest, false);
  return stated.type && stated.shape &&
         storage_bytes(*stated.type, *stated.shape, stated.layout) == file.bytes.size();
} catch (const Error&) {
  return false;
}

/// What an output would replace, if that has any bytes and may be read.
std::optional<InputFile> old_contents(const std::filesystem::path& path) {
  std::error_code ignored;
  if (is_stream_name(path)) return std::nullopt;
  if (std::filesystem::is_directory(path, ignored))
    refuse("it is a directory; name a file in it, such as a shard");
  if (!std::filesystem::is_regular_file(path, ignored) || access(path.c_str(), R_OK) != 0)
    return std::nullopt;
  const InputFile file = read_file(path);
  return file.bytes.empty() ? std::nullopt : std::optional(file);
}

/// An earlier raw result can have a believable length and a brace, but hardly a name after them.
/// A model counts even if it is damaged.
bool is_model(Format held, const InputFile& file) {
  if (held != Format::safetensors) return names_tensors(held);
  const std::size_t name = file.text().find_first_not_of(" \t\r\n{", 8);
  return name != std::string_view::npos && file.text()[name] == '"';
}

/// Replacing a model by one tensor, or by a picture, is never what was meant.
void require_nothing_lost(const InputFile& old, Format written) {
  const std::optional<Format> held = format_by_contents(old);
  const ForeignFormat* const foreign = foreign_by_contents(old);
  std::string_view description;
  if (foreign != nullptr && foreign->holds_many) {
    description = foreign->description;
  } else if (held && held != written && is_model(*held, old)) {
    description = description_of(*held);
  }
  if (!description.empty()) {
    refuse("it exists and is {}, which would be lost; remove it, or choose another name",
           description);
  }
  if (written != Format::npz) return;
  if (held != written)
    refuse("it exists and is not a .npz archive; remove it, or choose another name");
  // This refuses a damaged archive, and another program's.
  read_npz(old);
}

}  // namespace

Format format_of_input(const InputFile& file, const NamedFile& name) {
  const std::optional<Format> named = format_by_name(name.path);
  if (is_npy(file)) return Format::npy;
  if (named == Format::safetensors && is_safetensors(file)) return Format::safetensors;
  if (is_stated_raw(file, name.rest)) return Format::raw;
  if (file.bytes.empty()) refuse("it is empty");
  const std::optional<Format> held = format_by_contents(file);
  const ForeignFormat* foreign = foreign_by_contents(file);
  if (foreign != nullptr && (!held || held == Format::npz))
    refuse_to_read(*foreign, file, name.path);
  if (held) return *held;
  if (named == Format::index) return Format::index;
  if (named && named != Format::raw && named != Format::svg)
    refuse("it is cut off or damaged, or is not {}", description_of(*named));
  foreign = foreign_by_name(name.path);
  if (foreign != nullptr && !named) refuse_to_read(*foreign, file, name.path);
  // A type and a shape that are wrong have errors of their own.
  if (std::ranges::count(name.rest, ':') >= 2) return Format::raw;
  if (named != Format::raw && is_text(file)) refuse_to_read(plain_text, file, name.path);
  refuse(
      "it is not a .npy, .npz, safetensors or packed file; name raw data as FILE:TYPE:SHAPE, like "
      "x.bin:f16:8x64");
}

Format format_of_output(const NamedFile& name) {
  std::optional<Format> format = format_by_name(name.path);
  if (format == Format::packed)
    refuse("only 'tilemul pack' writes packed files; use it, or choose another name");
  if (format == Format::index) refuse("an index is only read; name a shard, or another file");
  if (format == Format::svg) refuse("a tensor is not a picture; name it like c.npy");
  if (const ForeignFormat* foreign = foreign_by_name(name.path); foreign != nullptr && !format)
    refuse_to_write(*foreign, name.path);
  const std::optional<InputFile> old = old_contents(name.path);
  // An archive keeps its other tensors, whatever it is called.
  if (!format && old && !is_stated_raw(*old, name.rest)) {
    const std::optional<Format> held = format_by_contents(*old);
    if (held == Format::npz || held == Format::safetensors) format = held;
  }
  if (!format) format = name.rest.starts_with(':') ? Format::raw : Format::npy;
  if (old) require_nothing_lost(*old, *format);
  return *format;
}

void require_fit_for(Format format, const std::filesystem::path& path) {
  // A name that only says "bytes", or for a picture "text", promises nothing else.
  const auto promises_another = [&](const std::filesystem::path& name) {
    const std::optional<Format> named = format_by_name(name);
    if (named) return named != format && named != Format::raw;
    const ForeignFormat* const foreign = foreign_by_name(name);
    return foreign != nullptr && (format != Format::svg || foreign != &plain_text);
  };
  // It may have been named as a tensor is, like model.npz:w.
  if (promises_another(path) || promises_another(split_output(path.native()).path)) {
    refuse("{} has a format of its own; name it like {}", description_of(format),
           format == Format::svg ? "picture.svg" : "weights.packed");
  }
  if (const std::optional<InputFile> old = old_contents(path)) require_nothing_lost(*old, format);
}

}  // namespace tilemul::io
