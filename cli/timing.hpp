// Timing a product, and printing its speed.
#pragma once

#include <fmt/format.h>

#include <chrono>
#include <string>

#include "tilemul/view.hpp"

namespace tilemul::cli {

template <class Action>
double seconds_taken(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline std::string duration_text(double seconds) {
  if (seconds < 1e-6) return fmt::format("{:.0f} ns", seconds * 1e9);
  if (seconds < 1e-3) return fmt::format("{:.1f} us", seconds * 1e6);
  if (seconds < 1) return fmt::format("{:.2f} ms", seconds * 1e3);
  return fmt::format("{:.2f} s", seconds);
}

inline double gflops(const ConstView& a, const ConstView& c, double seconds) {
  double operations = 2 * static_cast<double>(a.shape()[a.rank() - 1]);
  for (const std::int64_t size : c.shape()) operations *= static_cast<double>(size);
  return operations / seconds / 1e9;
}

}  // namespace tilemul::cli
