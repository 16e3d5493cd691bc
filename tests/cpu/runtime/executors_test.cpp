// The habits of the thread pool, and the borrowed OpenMP runtime.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <atomic>
#include <chrono>
#include <ctime>
#include <thread>
#include <vector>

#include "cpu/runtime/executors.hpp"
#include "support/process.hpp"
#include "support/product.hpp"

namespace tilemul::test {
namespace {

using namespace std::chrono_literals;

template <class Run>
bool runs_each_task_once(int count, const Run& run) {
  std::vector<int> runs(count);
  run(count, [&](int index) { ++runs[index]; });
  return std::ranges::count(runs, 1) == count;
}

bool pool_runs_each_task_once(int threads, int count) {
  return runs_each_task_once(count, [&](int n, Task task) { cpu::run_on_pool(threads, n, task); });
}

/// Returns only if all the tasks run at the same time.
void meet_on_pool(int threads) {
  std::atomic<int> arrived = 0;
  cpu::run_on_pool(threads, threads, [&](int) {
    for (++arrived; arrived < threads;) std::this_thread::yield();
  });
}

TEST(Pool, RunsEachTaskOnce) {
  for (const int threads : {1, 2, 3, 7, 16}) {
    for (const int count : {0, 1, 2, 5, 16, 133}) {
      for (int repeat = 0; repeat < 20; ++repeat)
        EXPECT_TRUE(pool_runs_each_task_once(threads, count));
    }
  }
}

TEST(Pool, TheCallerTakesTheFirstTask) {
  std::thread::id first;
  cpu::run_on_pool(4, 4, [&](int index) {
    if (index == 0) first = std::this_thread::get_id();
  });
  EXPECT_EQ(first, std::this_thread::get_id());
}

TEST(Pool, ServesNestedAndConcurrentCallers) {
  std::atomic<int> leaves = 0;
  {
    std::vector<std::jthread> callers(6);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int repeat = 0; repeat < 100; ++repeat) {
          cpu::run_on_pool(4, 5, [&](int) { cpu::run_on_pool(4, 3, [&](int) { ++leaves; }); });
        }
      });
    }
  }
  EXPECT_EQ(leaves, 6 * 100 * 5 * 3);
}

TEST(Pool, SleepsWhenIdleAndWakesAgain) {
  meet_on_pool(4);
  std::this_thread::sleep_for(100ms);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(300ms);
  // Three spinning helpers would use at least the whole interval.
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 10);
  meet_on_pool(4);
}

TEST(Pool, ACallerThatFellAsleepIsWoken) {
  std::atomic<bool> started = false;
  bool finished = false;
  cpu::run_on_pool(2, 2, [&](int index) {
    if (index == 0) {
      while (!started) std::this_thread::yield();
      return;
    }
    started = true;
    std::this_thread::sleep_for(50ms);
    finished = true;
  });
  EXPECT_TRUE(finished);
}

TEST(Pool, StartsThreadsOnlyWhenAJobNeedsThem) {
  if (thread_sanitizer) GTEST_SKIP() << "TSan cannot start threads after a fork";
  EXPECT_TRUE(holds_in_child([] {
    set_num_threads(4);
    const Tensor small = Tensor(Type::f32, {8, 8}).fill(1);
    matmul(small, small, small.clone());
    const bool lazy = process_status("Threads:") == 1;
    matmul(small, small, small.clone(), {.threads = 3});
    return lazy && process_status("Threads:") == 3;
  }));
}

TEST(Pool, FinishesAloneWhenNoThreadCanStart) {
  if (any_sanitizer) GTEST_SKIP() << "the sanitizers need their address space";
  num_threads();
  EXPECT_TRUE(holds_in_child([] {
    // No room is left for a stack of this size.
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1024 * mebibyte);
    pthread_setattr_default_np(&attributes);
    const auto limit =
        static_cast<rlim_t>((process_status("VmSize:") * kibibyte) + (64 * mebibyte));
    const rlimit address_space{limit, limit};
    setrlimit(RLIMIT_AS, &address_space);
    return pool_runs_each_task_once(8, 20) && process_status("Threads:") == 1;
  }));
}

TEST(Executors, TheDefaultCanBeReplaced) {
  ReverseExecutor mine(5);
  const Tensor a = Tensor(Type::f32, {300, 300}).fill(1);
  const Tensor c = a.clone();
  set_default_executor(&mine);
  const int workers = Plan(a, a, c).workers();
  matmul(a, a, c);
  set_default_executor(nullptr);
  EXPECT_EQ(workers, 5);
  EXPECT_GT(mine.phases, 0);
  EXPECT_THAT(c.values(), testing::Each(300));
}

TEST(Executors, OpenMpIsBorrowedOnceItIsLoaded) {
  if (any_sanitizer) GTEST_SKIP() << "libgomp is not built for the sanitizers";
  EXPECT_TRUE(holds_in_child([] {
    if (openmp_executor() != nullptr) return false;
    set_environment("OMP_NUM_THREADS", "3");
    void* const runtime = dlopen("libgomp.so.1", RTLD_NOW | RTLD_LOCAL);
    Executor* const borrowed = openmp_executor();
    if (runtime == nullptr || borrowed == nullptr || borrowed->workers() != 3) return false;
    const auto in_parallel = reinterpret_cast<int (*)()>(dlsym(runtime, "omp_in_parallel"));
    std::atomic<int> inside = 0;
    borrowed->run(7, [&](int) { inside += in_parallel(); });
    const auto on_borrowed = [&](int count, Task task) { borrowed->run(count, task); };
    return inside == 7 && holds_in_child([&] { return runs_each_task_once(7, on_borrowed); });
  }));
}

}  // namespace
}  // namespace tilemul::test
