// An open file descriptor, and the error that a failed call on it becomes.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <system_error>

#include "base/text.hpp"

namespace tilemul {

[[noreturn]] inline void fail_with_errno(std::string_view action) {
  fail("cannot ", action, ": ", std::generic_category().message(errno));
}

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

 private:
  int number_;
};

}  // namespace tilemul
