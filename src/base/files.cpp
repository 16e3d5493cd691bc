// Mapping a file, and replacing one whole or not at all.
#include "base/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <utility>

namespace tilemul {
namespace {

constexpr mode_t new_file_mode = 0666;

// The command line has at most five drafts at once.
constinit std::array<std::atomic<const char*>, 8> listed_drafts{};

/// The file that a chain of symbolic links ends at, whether or not it exists yet.
std::filesystem::path follow_links(std::filesystem::path path) {
  std::error_code error;
  // Linux itself gives up after 40 links.
  for (int hops = 0; hops < 40 && std::filesystem::is_symlink(path, error); ++hops) {
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  }
  return path;
}

int open_unnamed([[maybe_unused]] const std::filesystem::path& folder) {
#ifdef O_TMPFILE
  // It will get its name through /proc.
  if (access("/proc/self/fd", X_OK) == 0)
    return open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, new_file_mode);
#endif
  return -1;
}

}  // namespace

void fail_with_errno(std::string_view action) {
  fail("cannot ", action, ": ", std::generic_category().message(errno));
}

FileContents Descriptor::map(std::size_t size) const {
  void* const data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, number_, 0);
  if (data == MAP_FAILED) fail_with_errno("map it");
  return {std::shared_ptr<void>(data, [size](void* start) { munmap(start, size); }),
          {static_cast<const std::byte*>(data), size}};
}

void Descriptor::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(number_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_with_errno("write it");
    if (written > 0) bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
}

HeldSignals::HeldSignals() {
  sigset_t held;
  sigemptyset(&held);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&held, number);
  pthread_sigmask(SIG_BLOCK, &held, &previous_);
}

HeldSignals::~HeldSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

Draft::Draft(const std::filesystem::path& target)
    : target_(std::filesystem::absolute(follow_links(target))),
      name_(target_.parent_path() / text(".tilemul-", getpid(), "-", std::random_device()())),
      file_(open_unnamed(target_.parent_path())) {
  const HeldSignals until_listed;
  if (!file_.is_open()) {
    const std::string action = "create a file in " + target_.parent_path().string();
    file_.reset(open(name_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, new_file_mode));
    if (!file_.is_open()) fail_with_errno(action);
    has_name_ = true;
  }
  for (std::atomic<const char*>& listing : listed_drafts) {
    const char* vacant = nullptr;
    if (listing_ == nullptr && listing.compare_exchange_strong(vacant, name_.c_str()))
      listing_ = &listing;
  }
  if (struct stat old{}; stat(target_.c_str(), &old) == 0)
    fchmod(file_.number(), old.st_mode & ACCESSPERMS);
}

Draft::~Draft() {
  if (has_name_) unlink(name_.c_str());
  if (listing_ != nullptr) *listing_ = nullptr;
}

void Draft::prepare() {
  if (std::exchange(is_prepared_, true)) return;
  if (fsync(file_.number()) != 0) fail_with_errno("write it");
  if (!has_name_) {
    const std::string self = text("/proc/self/fd/", file_.number());
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name_.c_str(), AT_SYMLINK_FOLLOW) != 0)
      fail_with_errno("write it");
    has_name_ = true;
  }
}

void Draft::commit() {
  prepare();
  if (std::rename(name_.c_str(), target_.c_str()) != 0) fail_with_errno("replace it");
  has_name_ = false;
}

void Draft::remove_all() noexcept {
  for (const std::atomic<const char*>& listing : listed_drafts) {
    if (const char* const name = listing) unlink(name);
  }
}

}  // namespace tilemul
