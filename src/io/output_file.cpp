// A file that is written whole or not at all.
#include "io/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <charconv>
#include <cstdio>
#include <random>

namespace tilemul::io {
namespace {

namespace fs = std::filesystem;

constexpr mode_t new_file_mode = 0666;

/// The file that a chain of symbolic links ends at, whether or not it exists yet.
fs::path follow_links(fs::path path) {
  std::error_code error;
  // Linux itself gives up after 40 links.
  for (int hops = 0; hops < 40 && fs::is_symlink(path, error); ++hops) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

/// The descriptor that a name such as /dev/stdout stands for, or -1.
int descriptor_named(const std::string& path) {
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  int number = -1;
  for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
    if (path.starts_with(folder))
      std::from_chars(path.data() + folder.size(), path.data() + path.size(), number);
  }
  return number;
}

}  // namespace

OutputFile::OutputFile(const fs::path& path) {
  // Whoever opened it decided where writing starts, and expects the bytes in that very file.
  if (const int inherited = descriptor_named(path.string()); inherited >= 0) {
    file_.reset(fcntl(inherited, F_DUPFD_CLOEXEC, 0));
    if (!file_.is_open()) fail_with_errno("write it");
    return;
  }
  struct stat existing{};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (!exists && errno != ENOENT) fail_with_errno("write it");
  if (exists && !S_ISREG(existing.st_mode)) {
    file_.reset(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file_.is_open()) fail_with_errno("write it");
    return;
  }
  // A rename would replace even a file that its owner has protected.
  if (exists && access(path.c_str(), W_OK) != 0) fail_with_errno("write it");
  target_ = fs::absolute(follow_links(path));
  replaces_ = exists && existing.st_size > 0;
  open_draft();
  if (exists) fchmod(file_.number(), existing.st_mode & ACCESSPERMS);
}

OutputFile::~OutputFile() {
  if (draft_has_name_) unlink(draft_.c_str());
}

void OutputFile::open_draft() {
  const fs::path folder = target_.parent_path();
  draft_ = folder / fmt::format(".tilemul-{}-{:08x}", getpid(), std::random_device()());
#ifdef O_TMPFILE
  // An unnamed file gets its name through /proc.
  if (access("/proc/self/fd", X_OK) == 0) {
    file_.reset(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, new_file_mode));
    if (file_.is_open()) return;
  }
#endif
  file_.reset(open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, new_file_mode));
  if (!file_.is_open()) fail_with_errno(fmt::format("create a file in {}", folder.string()));
  draft_has_name_ = true;
}

void OutputFile::write(Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file_.number(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_with_errno("write it");
    if (written > 0) bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
}

void OutputFile::commit() {
  if (target_.empty()) return;
  if (fsync(file_.number()) != 0) fail_with_errno("write it");
  if (!draft_has_name_) {
    const std::string self = fmt::format("/proc/self/fd/{}", file_.number());
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      fail_with_errno("write it");
    }
    draft_has_name_ = true;
  }
  if (std::rename(draft_.c_str(), target_.c_str()) != 0) fail_with_errno("replace it");
  draft_has_name_ = false;
}

}  // namespace tilemul::io
