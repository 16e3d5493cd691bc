// A checkpoint in several files, read by its index or by its folder.
#include "io/checkpoint.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/file_format.hpp"
#include "io/json.hpp"
#include "io/npz.hpp"
#include "io/safetensors.hpp"

namespace tilemul::io {
namespace {

namespace fs = std::filesystem;

/// Sorted, and without hidden files, such as the "._" twins that macOS leaves on other disks.
std::vector<std::string> files_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    std::error_code ignored;
    if (!name.starts_with('.') && entry->exists(ignored)) names.push_back(name);
  }
  if (error) refuse("cannot list {}: {}", folder.string(), error.message());
  std::ranges::sort(names);
  return names;
}

Catalog read_shard(const fs::path& path) {
  const InputFile file = read_file(path);
  const Format format = format_of_input(file, {path, ""});
  if (format != Format::safetensors && format != Format::npz)
    refuse("a shard must be a safetensors or .npz file");
  return format == Format::npz ? read_npz(file) : read_safetensors(file);
}

StoredTensor read_from_shard(const fs::path& folder, const fs::path& shard,
                             const std::string& name) {
  // An index comes with a download, and must not choose among the user's other files.
  if (shard.empty() || shard.is_absolute() || std::ranges::count(shard, "..") > 0)
    refuse("it puts tensor '{}' in '{}', which is not inside its folder", name, shard.string());
  if (std::error_code ignored; !fs::is_regular_file(folder / shard, ignored)) {
    refuse("tensor '{}' is in shard {}, which is missing; the folder has {}", name, shard.string(),
           some_of(files_in(folder), shard.string()));
  }
  return naming(shard, [&] { return tensor_named(read_shard(folder / shard), name); });
}

Catalog read_together(const fs::path& folder, const std::vector<std::string>& files) {
  Catalog catalog;
  std::map<std::string, std::vector<std::string>> holders;
  for (const std::string& file : files) {
    Catalog shard = naming(file, [&] { return read_shard(folder / file); });
    for (const auto& [name, read] : shard) holders[name].push_back(file);
    catalog.merge(shard);
  }
  for (const auto& held : holders) {
    if (held.second.size() == 1) continue;
    catalog[held.first] = [held]() -> StoredTensor {
      refuse("tensor '{}' is in each of {}; name one of those files", held.first,
             some_of(held.second));
    };
  }
  return catalog;
}

}  // namespace

Catalog read_index(const InputFile& index, const fs::path& folder) {
  if (index.bytes.size() > largest_header)
    refuse("it is an index of {} bytes; at most {} are read", index.bytes.size(), largest_header);
  require_shallow(index.text(), "the index");
  std::map<std::string, std::string> shards;
  try {
    nlohmann::json::parse(index.text()).at("weight_map").get_to(shards);
  } catch (const nlohmann::json::exception& error) {
    refuse("the index is damaged: {:.200}", error.what());
  }
  const auto place = std::make_shared<const fs::path>(folder.empty() ? "." : folder);
  Catalog catalog;
  for (const auto& entry : shards) {
    catalog[entry.first] = [place, entry] {
      return read_from_shard(*place, entry.second, entry.first);
    };
  }
  return catalog;
}

Catalog read_folder(const fs::path& folder) {
  const std::vector<std::string> files = files_in(folder);
  const auto named = [&](std::initializer_list<std::string_view> endings) {
    std::vector<std::string> found = files;
    std::erase_if(found, [&](const std::string& file) {
      return std::ranges::none_of(endings, [&](auto ending) { return has_ending(file, ending); });
    });
    return found;
  };
  // PyTorch's pickles come last: they often lie beside the same tensors as safetensors, and are
  // opened only to say what they are.
  std::vector<std::string> indexes = named({".safetensors.index.json"});
  const std::vector<std::string> archives = named({".safetensors", ".npz"});
  if (indexes.empty() && !archives.empty()) return read_together(folder, archives);
  if (indexes.empty()) indexes = named({".index.json"});
  if (indexes.size() > 1) refuse("it has several indexes; name one of {}", some_of(indexes));
  if (indexes.size() == 1)
    return naming(indexes[0], [&] { return read_index(read_file(folder / indexes[0]), folder); });
  if (const auto pickles = named({"pytorch_model.bin", ".pt", ".pth", ".ckpt"}); !pickles.empty())
    return read_together(folder, pickles);
  refuse("it is a directory with no index, safetensors or .npz file; it holds {}",
         files.empty() ? "nothing" : some_of(files));
}

}  // namespace tilemul::io
