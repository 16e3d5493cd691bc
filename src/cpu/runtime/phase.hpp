// Running one phase of a product on its workers.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "cpu/kernels/prefetch.hpp"
#include "cpu/machine/float_modes.hpp"
#include "cpu/runtime/executors.hpp"

namespace tilemul::cpu {

/// Starting one phase on `workers` and collecting them again: the pool's tree, down and up.
constexpr double phase_cycles(int workers) {
  return 1000 * static_cast<double>(std::bit_width(static_cast<unsigned>(workers - 1)));
}

/// The most workers, up to `available`, that each get several times the work of starting them.
constexpr int workers_worth_starting(double cycles, int available) {
  if (cycles < 6 * phase_cycles(2)) return 1;
  int workers = available;
  while (workers > 1 && cycles < 3 * workers * phase_cycles(workers)) workers = workers * 3 / 4;
  return workers;
}

/// Calls `work(worker)` for each worker, under the default float modes, which the calling thread
/// must already have. A null executor is the default one.
template <class Work>
void run_phase(Executor* executor, int workers, const Work& work) {
  if (workers == 1) {
    work(0);
    return;
  }
  executor_or_default(executor).run(workers, [work](int worker) {
    const DefaultFloatModes modes;
    work(worker);
  });
}

/// Calls `work(i)` for each i below `count`, on as many workers as a job of `cycles` is worth.
template <class Work>
void share_out(Executor* executor, Index count, double cycles, const Work& work,
               int most_workers = max_threads) {
  const int offered = std::min(executor_or_default(executor).workers(), most_workers);
  const auto available = static_cast<int>(std::clamp<Index>(count, 1, std::max(offered, 1)));
  const int workers = workers_worth_starting(cycles, available);
  run_phase(executor, workers, [&](int worker) {
    const Range share = even_share(count, workers, worker);
    for (Index index = share.begin; index < share.end; ++index) work(index);
  });
}

/// A workspace has a cache line to spare for this.
inline std::byte* aligned_to_line(std::byte* workspace) {
  return workspace + (-reinterpret_cast<std::uintptr_t>(workspace) % cache_line);
}

}  // namespace tilemul::cpu
