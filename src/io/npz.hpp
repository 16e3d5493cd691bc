// NumPy's .npz format: a zip archive of .npy files.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "io/catalog.hpp"
#include "io/zip.hpp"

namespace tilemul::io {

Catalog read_npz(const InputFile& file);

/// Writes `arrays` under their names, and the other members of `existing`, if any. They are
/// compressed if that is asked for, or if an array of `existing` is.
void write_npz(const std::optional<InputFile>& existing,
               const std::map<std::string, OwnedArray>& arrays, bool compress,
               const WriteAt& write_at);

}  // namespace tilemul::io
