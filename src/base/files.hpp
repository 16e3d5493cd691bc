// Mapping a file, and replacing one whole or not at all.
#pragma once

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "base/text.hpp"

namespace tilemul {

[[noreturn]] void fail_with_errno(std::string_view action);

/// Puts the file's name in front of any error.
template <class Action>
auto naming(const std::filesystem::path& path, const Action& action) {
  if (path.empty()) fail("a file's name is empty");
  try {
    return action();
  } catch (const Error& error) {
    fail(path.string(), ": ", error.what());
  }
}

struct FileContents {
  std::shared_ptr<const void> storage;
  std::span<const std::byte> bytes;
};

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  ~Descriptor() { reset(-1); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  void reset(int number) {
    if (is_open()) close(number_);
    number_ = number;
  }

  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }

  /// The first `size` bytes, which must not be none.
  [[nodiscard]] FileContents map(std::size_t size) const;
  void write(std::span<const std::byte> bytes) const;

 private:
  int number_;
};

/// Ctrl-C and its like wait while this lives.
class HeldSignals {
 public:
  HeldSignals();
  ~HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;

 private:
  sigset_t previous_{};
};

/// Is written beside its target, and renamed over it on `commit`. Where the file system allows, it
/// has no name until then, so even a killed process leaves nothing behind. A link is followed, and
/// a file that is mapped keeps its old bytes.
class Draft {
 public:
  explicit Draft(const std::filesystem::path& target);
  ~Draft();
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  [[nodiscard]] const Descriptor& file() const { return file_; }
  /// All of `commit` that takes time or space.
  void prepare();
  void commit();

  /// For the handler of a fatal signal.
  static void remove_all() noexcept;

 private:
  std::filesystem::path target_;
  std::filesystem::path name_;
  bool has_name_ = false;
  bool is_prepared_ = false;
  /// Where `remove_all` finds the name; null if there was no room.
  std::atomic<const char*>* listing_ = nullptr;
  Descriptor file_;
};

}  // namespace tilemul
