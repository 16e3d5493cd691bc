// Where the work of a product runs: on the caller, on tilemul's pool, or on your own threads.
#pragma once

#include <concepts>
#include <type_traits>

#include "tilemul/types.hpp"

namespace tilemul {

/// The most workers that one product can be scheduled on.
inline constexpr int max_threads = 1024;

/// A reference to a function of a task's index. It owns nothing, and the function must not throw.
class Task {
 public:
  template <std::invocable<int> Function>
    requires(!std::same_as<Function, Task>)
  Task(const Function& function) noexcept
      : function_(&function), call_([](const void* erased, int index) {
          (*static_cast<const Function*>(erased))(index);
        }) {}

  void operator()(int index) const noexcept { call_(function_, index); }

 private:
  const void* function_;
  void (*call_)(const void*, int);
};

/// A source of threads. No task waits for another, so any order and any concurrency will do.
class TILEMUL_API Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  /// How many tasks are worth running at once.
  [[nodiscard]] virtual int workers() const = 0;

  /// Calls `task(i)` once for each i in [0, count), and returns when all have finished.
  virtual void run(int count, Task task) = 0;
};

/// Runs everything on the calling thread.
TILEMUL_API Executor& serial_executor();

/// tilemul's own pool. Its threads start on first use.
TILEMUL_API Executor& pool_executor();

/// The OpenMP runtime that this process has already loaded (PyTorch's, say), or null if it has
/// none. Sharing it stops two pools from spinning against each other.
TILEMUL_API Executor* openmp_executor();

/// Sets the executor of products whose options name none. Null restores the pool.
TILEMUL_API void set_default_executor(Executor* executor) noexcept;

/// Sets the size of the pool. Zero restores the default: `TILEMUL_NUM_THREADS`, else
/// `OMP_NUM_THREADS`, else the CPUs that affinity and the cgroup quota allow.
TILEMUL_API void set_num_threads(int count);
TILEMUL_API int num_threads();

}  // namespace tilemul
