// The process-wide choice of executor and thread count, and tilemul's own threads.
#pragma once

#include "cpu/runtime/cpu_count.hpp"
#include "tilemul/executor.hpp"

namespace tilemul::cpu {

/// `requested`, or the default executor if that is null.
Executor& executor_or_default(Executor* requested);

/// The size of the pool, and where it came from.
ThreadCount pool_size();

/// Runs `count` tasks on the caller and on those of the first `threads` - 1 helpers that are free.
/// It never waits for a helper to become free, so concurrent and nested callers cannot deadlock.
void run_on_pool(int threads, int count, Task task);

/// Whether sparing this thread so many `cycles` repays the way to the pool's first helper and back.
bool repays_pool(double cycles);

/// In a forked child, where the helpers no longer exist: lets them start afresh.
void forget_pool_threads();

}  // namespace tilemul::cpu
