// Fetching the next block's data a few lines at a time, from inside the current block's FMA loop.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/arithmetic.hpp"

namespace tilemul::cpu {

inline constexpr Index cache_line = 64;

/// `runs` runs of `run_bytes`, `stride` apart.
struct Region {
  const std::byte* first = nullptr;
  Index runs = 0;
  Index run_bytes = 0;
  Index stride = 0;
};

/// The values are `__builtin_prefetch`'s degrees of locality.
enum class Into : std::uint8_t { l2 = 2, l1 = 3 };

/// A prefetch never faults, so the address is a number and may lie anywhere.
template <Into Cache>
[[gnu::always_inline]] inline void prefetch(std::intptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, static_cast<int>(Cache));
  // Otherwise g++ takes a lambda that only prefetches for one that does nothing, and drops it.
  asm volatile("");
}

/// One region, spread evenly over a number of turns.
class PrefetchStream {
 public:
  void start(const Region& region, Index turns) {
    const auto first = reinterpret_cast<std::intptr_t>(region.first);
    const Index misalignment = first & (cache_line - 1);
    next_ = first - misalignment;
    run_lines_ = left_in_run_ = ceil_div(region.run_bytes + misalignment, cache_line);
    gap_ = region.stride - (run_lines_ * cache_line);
    left_ = region.runs * run_lines_;
    per_turn_ = left_ <= fewest_per_turn * turns ? fewest_per_turn : ceil_div(left_, turns);
  }

  [[nodiscard]] bool done() const { return left_ <= 0; }

  [[gnu::always_inline]] void take_turn() {
    if (done()) return;
    left_ -= per_turn_;
    std::intptr_t next = next_;
    Index left_in_run = left_in_run_;
    for (Index line = per_turn_; line > 0; --line) {
      prefetch<Into::l2>(next);
      next += cache_line;
      if (--left_in_run == 0) {
        left_in_run = run_lines_;
        next += gap_;
      }
    }
    next_ = next;
    left_in_run_ = left_in_run;
  }

 private:
  /// A short region is over sooner, and the kernel then runs undisturbed.
  static constexpr Index fewest_per_turn = 2;

  Index left_ = 0;
  /// Set by `start`, since clearing them would cost a tiny product a twentieth of its time.
  Index per_turn_;
  std::intptr_t next_;
  Index left_in_run_;
  Index run_lines_;
  Index gap_;
};

struct Prefetcher {
  PrefetchStream a;
  PrefetchStream b;

  [[nodiscard]] bool done() const { return a.done() && b.done(); }

  [[gnu::always_inline]] void take_turn() {
    a.take_turn();
    b.take_turn();
  }
};

}  // namespace tilemul::cpu
