// Whether a brief job repays handing a part of it to another core. Between dies or sockets that
// takes several times as long as within one, and the system may move a thread at any time.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>

namespace tilemul::cpu {

class HandOver {
 public:
  static constexpr unsigned jobs_per_probe = 64;

  /// `cycles` are what the caller would be spared. `probe` times one cache line's way from the
  /// other core, in nanoseconds, or gives nothing.
  bool is_repaid_by(double cycles, const auto& probe) {
    if (cycles > longest) return true;
    // One slow probe may only have been interrupted.
    if (--jobs_left_ > 0) return cycles > cycles_per_ns * std::min(latest_, earlier_);
    const std::optional<double> found = probe();
    if (found) earlier_ = std::exchange(latest_, *found);
    jobs_left_ = found ? jobs_per_probe : 1;
    // This job wakes the other core, or keeps it awake, for the next probe.
    return true;
  }

 private:
  /// A hand-over moves about eight lines in turn, and a core has about four cycles in a nanosecond.
  static constexpr double cycles_per_ns = 32;
  static constexpr double longest = 16000;

  unsigned jobs_left_ = jobs_per_probe;
  double latest_ = 0;
  double earlier_ = 0;
};

}  // namespace tilemul::cpu
