// NumPy's .npz format: a zip archive of .npy files.
#include "io/npz.hpp"

#include <deque>

#include "io/npy.hpp"

namespace tilemul::io {
namespace {

constexpr std::string_view array_suffix = ".npy";

/// The member that holds each array. As in `numpy.load`, the last of a name counts.
std::map<std::string, std::size_t> arrays_of(const ZipArchive& archive) {
  std::map<std::string, std::size_t> arrays;
  for (std::size_t index = 0; index < archive.members().size(); ++index) {
    const std::string& name = archive.members()[index].name;
    // The Finder adds a twin there for each file that it compresses.
    if (name.ends_with(array_suffix) && !name.starts_with("__MACOSX/"))
      arrays[name.substr(0, name.size() - array_suffix.size())] = index;
  }
  return arrays;
}

std::vector<std::string> names_of_members(const ZipArchive& archive, std::size_t except = -1) {
  std::vector<std::string> names;
  for (std::size_t index = 0; index < archive.members().size(); ++index) {
    if (index != except) names.push_back(archive.members()[index].name);
  }
  return names;
}

StoredTensor read_member(const ZipArchive& archive, std::size_t index) try {
  const InputFile member = archive.extract(index);
  return naming(archive.members()[index].name, [&] {
    if (!is_npy(member)) refuse("it is not a .npy file");
    return read_npy(member);
  });
} catch (const Error& error) {
  if (archive.members().size() == 1) throw;
  refuse("{}; the archive also holds {}", error.what(), some_of(names_of_members(archive, index)));
}

}  // namespace

Catalog read_npz(const InputFile& file) {
  const auto archive = std::make_shared<const ZipArchive>(file);
  Catalog catalog;
  for (const auto& array : arrays_of(*archive))
    catalog[array.first] = [archive, index = array.second] { return read_member(*archive, index); };
  if (catalog.empty() && !archive->members().empty()) {
    refuse("it is a zip archive with no .npy file in it; extract it first. It holds {}",
           some_of(names_of_members(*archive)));
  }
  return catalog;
}

void write_npz(const std::optional<InputFile>& existing,
               const std::map<std::string, OwnedArray>& arrays, bool compress,
               const WriteAt& write_at) {
  std::map<std::string, std::size_t> old_arrays;
  if (existing) {
    const ZipArchive archive(*existing);
    old_arrays = arrays_of(archive);
    for (const ZipArchive::Member& member : archive.members()) {
      if (arrays.contains(member.name))
        refuse("its member '{}' would hide an array of that name; choose another", member.name);
    }
    for (const auto& [name, index] : old_arrays)
      compress = compress || archive.members()[index].is_compressed;
  }
  std::deque<std::string> headers;
  std::vector<NewZipMember> members;
  for (const auto& [name, array] : arrays) {
    const std::string& header =
        headers.emplace_back(npy_header(array.view().type(), array.view().shape()));
    const auto old = old_arrays.find(name);
    members.push_back({name + std::string(array_suffix),
                       {std::as_bytes(std::span(header)), array.bytes()},
                       old == old_arrays.end() ? std::nullopt : std::optional(old->second),
                       compress});
  }
  write_zip(existing ? existing->bytes : Bytes(), members, write_at);
}

}  // namespace tilemul::io
