// The safetensors format: a length, a JSON index, then the tensors' bytes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/catalog.hpp"
#include "io/input_file.hpp"

namespace tilemul::io {

bool is_safetensors(const InputFile& file);

Catalog read_safetensors(const InputFile& file);

/// A file to be written: its header, then its blocks of data in order.
struct SafetensorsParts {
  std::string header;
  std::vector<Bytes> blocks;
};

/// A file that holds `arrays` under their names, and the other tensors and metadata of `existing`,
/// if any.
SafetensorsParts compose_safetensors(const std::optional<InputFile>& existing,
                                     const std::map<std::string, OwnedArray>& arrays);

}  // namespace tilemul::io
