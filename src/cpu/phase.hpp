// Running one phase of a product on its workers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/float_modes.hpp"
#include "cpu/prefetch.hpp"
#include "cpu/threads/executors.hpp"

namespace tilemul::cpu {

/// Calls `work(worker)` for each worker, under the default float modes, which the calling thread
/// must already have. A null executor is the default one.
template <class Work>
void run_phase(Executor* executor, int workers, const Work& work) {
  if (workers == 1) {
    work(0);
    return;
  }
  executor_or_default(executor).run(workers, [&](int worker) {
    const DefaultFloatModes modes;
    work(worker);
  });
}

/// A workspace has a cache line to spare for this.
inline std::byte* aligned_to_line(std::byte* workspace) {
  return workspace + (-reinterpret_cast<std::uintptr_t>(workspace) % cache_line);
}

}  // namespace tilemul::cpu
