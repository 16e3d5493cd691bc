// The process-wide choice of executor and thread count.
#pragma once

#include "cpu/runtime/cpu_count.hpp"
#include "tilemul/executor.hpp"

namespace tilemul::cpu {

/// `requested`, or the default executor if that is null.
Executor& executor_or_default(Executor* requested);

/// The size of the pool, and where it came from.
ThreadCount pool_size();

}  // namespace tilemul::cpu
