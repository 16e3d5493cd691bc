// A progress bar on standard error, if that is a terminal.
#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <string_view>

#include "tilemul/exact.hpp"

namespace tilemul::cli {

/// It is erased when it goes out of scope.
class ProgressBar {
 public:
  explicit ProgressBar(std::string_view label) : label_(label) { draw(0); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (shown_) static_cast<void>(std::fputs("\r\x1b[K", stderr));
  }

  [[nodiscard]] Progress callback() const {
    return [this](double done) { draw(done); };
  }

 private:
  void draw(double done) const {
    constexpr int width = 40;
    if (!shown_) return;
    const std::string filled(static_cast<std::size_t>(done * width), '#');
    fmt::print(stderr, "\r{} [{:<{}}] {:3.0f}%", label_, filled, width, 100 * done);
  }

  std::string_view label_;
  bool shown_ = isatty(STDERR_FILENO) != 0;
};

}  // namespace tilemul::cli
