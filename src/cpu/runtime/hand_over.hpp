// Whether a brief job repays handing a part of it to another core. Between dies or sockets that
// takes several times as long as within one, and the system may move a thread at any time.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "base/arithmetic.hpp"

namespace tilemul::cpu {

class HandOver {
 public:
  static constexpr unsigned jobs_per_probe = 64;
  /// A probe's own job moves its data to the other core and back, which from afar takes long.
  static constexpr unsigned staying_jobs_per_probe = 512;

  /// What a spared cycle counts for, if the job moves so many more lines between the cores in turn.
  static constexpr double share_beside(Index lines) {
    return own_lines / (own_lines + real(lines));
  }

  /// `cycles` are what the caller would be spared. `probe` times one cache line's way from the
  /// other core, in nanoseconds, or gives nothing.
  bool is_repaid_by(double cycles, const auto& probe) {
    if (cycles > longest) return true;
    if (--jobs_left_ > 0) return is_near_enough_for(cycles);
    const std::optional<double> found = probe();
    if (found) earlier_ = std::exchange(latest_, *found);
    const bool is_clearly_far = !is_near_enough_for(1.5 * cycles);
    const unsigned period = is_clearly_far ? staying_jobs_per_probe : jobs_per_probe;
    jobs_left_ = found ? period : 1;
    // This job wakes the other core, or keeps it awake, for the next probe.
    return true;
  }

 private:
  /// One slow probe may only have been interrupted.
  [[nodiscard]] bool is_near_enough_for(double cycles) const {
    return cycles > cycles_per_ns * std::min(latest_, earlier_);
  }

  /// A hand-over moves about eight lines in turn, and a core has about four cycles in a nanosecond.
  static constexpr double own_lines = 8;
  static constexpr double cycles_per_ns = 4 * own_lines;
  static constexpr double longest = 16000;

  unsigned jobs_left_ = jobs_per_probe;
  double latest_ = 0;
  double earlier_ = 0;
};

}  // namespace tilemul::cpu
