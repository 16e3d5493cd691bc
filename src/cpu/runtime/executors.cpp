// The three built-in executors, and the settings that choose among them.
#include "cpu/runtime/executors.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "base/lazy.hpp"
#include "base/text.hpp"

namespace tilemul {
namespace {

// Zero means not yet asked.
constinit std::atomic<int> cached_default_threads{0};
constinit std::atomic<int> cached_allowed_cpus{0};
constinit std::atomic<int> chosen_threads{0};
constinit std::atomic<Executor*> chosen_executor{nullptr};
constinit std::atomic<bool> in_forked_child{false};

void after_fork_in_child() {
  cpu::forget_pool_threads();
  // Children are often pinned to fewer CPUs than their parent had.
  cached_default_threads = 0;
  cached_allowed_cpus = 0;
  in_forked_child = true;
}

bool watch_for_forks() { return pthread_atfork(nullptr, nullptr, after_fork_in_child) == 0; }

int cached(std::atomic<int>& cache, cpu::ThreadCount (*ask)()) {
  int count = cache.load(std::memory_order_relaxed);
  if (count == 0) {
    lazy<watch_for_forks>();
    cache = count = ask().count;
  }
  return count;
}

class SerialExecutor final : public Executor {
 public:
  [[nodiscard]] int workers() const override { return 1; }
  void run(int count, Task task) override {
    for (int index = 0; index < count; ++index) task(index);
  }
};

class PoolExecutor final : public Executor {
 public:
  [[nodiscard]] int workers() const override { return num_threads(); }
  void run(int count, Task task) override {
    // A product that asks for more workers than the pool's size gets threads as far as CPUs allow.
    const int cpus = cached(cached_allowed_cpus, cpu::allowed_cpus);
    cpu::run_on_pool(std::max(num_threads(), std::min(count, cpus)), count, task);
  }
};

/// Calls a loaded runtime through the entry points that GNU, LLVM and Intel OpenMP all export.
class OpenMpExecutor final : public Executor {
 public:
  bool bind() {
    if (parallel_.load() != nullptr) return true;
    // Where a process holds several runtimes, its libraries call the one in the global scope.
    if (bind(RTLD_DEFAULT)) return true;
    constexpr std::array runtimes{"libgomp.so.1", "libomp.so", "libomp.so.5", "libiomp5.so"};
    return std::ranges::any_of(runtimes, [&](const char* name) {
      // The handle is never closed, which keeps the runtime loaded.
      void* const library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
      return library != nullptr && bind(library);
    });
  }

  [[nodiscard]] int workers() const override {
    return std::clamp(max_threads_.load()(), 1, max_threads);
  }

  void run(int count, Task task) override {
    // GNU's runtime hangs in a forked child.
    if (in_forked_child) {
      pool_executor().run(count, task);
      return;
    }
    auto member = [task, count, number = thread_number_.load(), size = team_size_.load()] {
      for (int index = number(), team = size(); index < count; index += team) task(index);
    };
    // Always the full team: a runtime ends and restarts threads when its size changes.
    parallel_.load()([](void* erased) { (*static_cast<decltype(member)*>(erased))(); }, &member, 0,
                     0);
  }

 private:
  using Query = int (*)();
  using Parallel = void (*)(void (*)(void*), void*, unsigned, unsigned);

  bool bind(void* library) {
    const auto parallel = reinterpret_cast<Parallel>(dlsym(library, "GOMP_parallel"));
    const auto number = reinterpret_cast<Query>(dlsym(library, "omp_get_thread_num"));
    const auto size = reinterpret_cast<Query>(dlsym(library, "omp_get_num_threads"));
    const auto most = reinterpret_cast<Query>(dlsym(library, "omp_get_max_threads"));
    if (parallel == nullptr || number == nullptr || size == nullptr || most == nullptr)
      return false;
    lazy<watch_for_forks>();
    thread_number_ = number;
    team_size_ = size;
    max_threads_ = most;
    parallel_ = parallel;
    return true;
  }

  std::atomic<Parallel> parallel_{nullptr};
  std::atomic<Query> thread_number_{nullptr};
  std::atomic<Query> team_size_{nullptr};
  std::atomic<Query> max_threads_{nullptr};
};

// Products still run while the process exits.
constinit Immortal<SerialExecutor> serial;
constinit Immortal<PoolExecutor> pool;
constinit Immortal<OpenMpExecutor> openmp;

}  // namespace

Executor& serial_executor() { return serial.value; }
Executor& pool_executor() { return pool.value; }
Executor* openmp_executor() { return openmp.value.bind() ? &openmp.value : nullptr; }

void set_default_executor(Executor* executor) noexcept { chosen_executor = executor; }

void set_num_threads(int count) {
  if (count < 0 || count > max_threads)
    fail("the number of threads is ", count, "; use 1 to ", max_threads, ", or 0 for the default");
  chosen_threads = count;
}

int num_threads() {
  const int chosen = chosen_threads.load(std::memory_order_relaxed);
  return chosen > 0 ? chosen : cached(cached_default_threads, cpu::default_threads);
}

Executor& cpu::executor_or_default(Executor* requested) {
  if (requested != nullptr) return *requested;
  Executor* const chosen = chosen_executor.load(std::memory_order_acquire);
  return chosen != nullptr ? *chosen : pool.value;
}

cpu::ThreadCount cpu::pool_size() {
  return {num_threads(), chosen_threads > 0 ? "set_num_threads" : default_threads().reason};
}

}  // namespace tilemul
