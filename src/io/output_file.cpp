// Choosing between a draft and a stream.
#include "io/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <charconv>

namespace tilemul::io {
namespace {

/// The descriptor that a name such as /dev/stdout stands for, or -1.
int descriptor_named(const std::string& path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  int number = -1;
  for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
    if (path.starts_with(folder))
      std::from_chars(path.data() + folder.size(), path.data() + path.size(), number);
  }
  return number;
}

}  // namespace

bool is_stream_name(const std::filesystem::path& path) { return descriptor_named(path) >= 0; }

OutputFile::OutputFile(const std::filesystem::path& path) {
  // Whoever opened it decided where writing starts, and expects the bytes in that very file.
  if (const int inherited = descriptor_named(path.string()); inherited >= 0) {
    stream_.reset(fcntl(inherited, F_DUPFD_CLOEXEC, 0));
    if (!stream_.is_open()) fail_with_errno("write it");
    return;
  }
  struct stat existing{};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (!exists && errno != ENOENT) fail_with_errno("write it");
  if (exists && !S_ISREG(existing.st_mode)) {
    stream_.reset(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!stream_.is_open()) fail_with_errno("write it");
    return;
  }
  // A rename would replace even a file that its owner has protected.
  if (exists && access(path.c_str(), W_OK) != 0) fail_with_errno("write it");
  replaces_ = exists && existing.st_size > 0;
  draft_.emplace(path);
}

void OutputFile::write_at(std::uint64_t offset, Bytes bytes) const {
  if (lseek(descriptor().number(), static_cast<off_t>(offset), SEEK_SET) < 0)
    fail_with_errno("write an archive to it");
  write(bytes);
}

}  // namespace tilemul::io
