// Zip archives, through libzip.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/input_file.hpp"

struct zip;

namespace tilemul::io {

bool is_zip(const InputFile& file);

class ZipArchive {
 public:
  struct Member {
    std::string name;
    bool is_compressed;
  };

  explicit ZipArchive(InputFile file);

  /// In the archive's order, in which a name can occur twice.
  [[nodiscard]] const std::vector<Member>& members() const { return members_; }
  /// A copy, whose checksum has been verified.
  [[nodiscard]] InputFile extract(std::size_t index) const;

 private:
  InputFile file_;
  std::shared_ptr<zip> archive_;
  std::vector<Member> members_;
};

struct NewZipMember {
  std::string name;
  std::vector<Bytes> parts;
  /// The index of the member whose place it takes.
  std::optional<std::size_t> replaces;
  bool is_compressed;
};

using WriteAt = std::function<void(std::uint64_t offset, Bytes bytes)>;

/// Writes an archive of `added` and the other members of `existing`, which may be empty. Those are
/// copied as they are. The same members always give the same bytes.
void write_zip(Bytes existing, const std::vector<NewZipMember>& added, const WriteAt& write_at);

}  // namespace tilemul::io
