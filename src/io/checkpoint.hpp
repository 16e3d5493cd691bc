// A checkpoint in several files, read by its index or by its folder.
#pragma once

#include <filesystem>

#include "io/catalog.hpp"
#include "io/input_file.hpp"

namespace tilemul::io {

/// Hugging Face's index: JSON whose "weight_map" gives each tensor's shard, a file in `folder`.
/// Only the shard of a tensor that is asked for has to be there.
Catalog read_index(const InputFile& index, const std::filesystem::path& folder);

/// By its one index, or else all of its safetensors and .npz files together.
Catalog read_folder(const std::filesystem::path& folder);

}  // namespace tilemul::io
