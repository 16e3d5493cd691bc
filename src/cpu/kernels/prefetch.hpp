// Fetching the next block's data a few lines at a time, from inside the current block's FMA loop.
#pragma once

#include <bit>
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

/// A prefetch never faults, so the address is worked out as a number and may lie anywhere.
template <Into Cache>
[[gnu::always_inline]] inline void prefetch(auto base, Index offset = 0) {
  const std::intptr_t address = std::bit_cast<std::intptr_t>(base) + offset;
  __builtin_prefetch(std::bit_cast<const void*>(address), 0, static_cast<int>(Cache));
  // Otherwise g++ takes a lambda that only prefetches for one that does nothing, and drops it.
  asm volatile("");
}

/// Into L1, and out of any other core's cache.
[[gnu::always_inline]] inline void prefetch_to_write(auto base, Index offset = 0) {
  const std::intptr_t address = std::bit_cast<std::intptr_t>(base) + offset;
#ifdef __x86_64__
  asm volatile("prefetchw %0" : : "m"(*std::bit_cast<const char*>(address)));
#else
  __builtin_prefetch(std::bit_cast<const void*>(address), 1);
  asm volatile("");
#endif
}

/// One region, spread evenly over a number of turns.
class PrefetchStream {
 public:
  void start(const Region& region, Index turns, bool side_by_side = false) {
    const auto first = reinterpret_cast<std::intptr_t>(region.first);
    const Index misalignment = first & (cache_line - 1);
    const Index lines = ceil_div(region.run_bytes + misalignment, cache_line);
    next_ = first - misalignment;
    step_ = side_by_side ? region.stride : cache_line;
    steps_ = steps_left_ = side_by_side ? region.runs : lines;
    gap_ = (side_by_side ? cache_line : region.stride) - (steps_ * step_);
    left_ = region.runs * lines;
    per_turn_ = left_ <= fewest_per_turn * turns ? fewest_per_turn : ceil_div(left_, turns);
  }

  [[nodiscard]] bool done() const { return left_ <= 0; }

  [[gnu::always_inline]] void take_turn(Index turns) {
    if (done()) return;
    left_ -= turns * per_turn_;
    std::intptr_t next = next_;
    Index steps_left = steps_left_;
    for (Index line = turns * per_turn_; line > 0; --line) {
      prefetch<Into::l2>(next);
      next += step_;
      if (--steps_left == 0) {
        steps_left = steps_;
        next += gap_;
      }
    }
    next_ = next;
    steps_left_ = steps_left;
  }

 private:
  /// A short region is over sooner, and the kernel then runs undisturbed.
  static constexpr Index fewest_per_turn = 2;

  Index left_ = 0;
  /// Set by `start`, since clearing them would cost a tiny product a twentieth of its time.
  Index per_turn_;
  std::intptr_t next_;
  Index step_;
  Index steps_left_;
  Index steps_;
  Index gap_;
};

struct Prefetcher {
  PrefetchStream a;
  PrefetchStream b;
  /// The k from one turn to the next.
  Index period;

  [[nodiscard]] bool done() const { return a.done() && b.done(); }

  [[gnu::always_inline]] void take_turn(Index turns = 1) {
    a.take_turn(turns);
    b.take_turn(turns);
  }
};

}  // namespace tilemul::cpu
