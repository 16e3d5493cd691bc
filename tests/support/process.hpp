// Running part of a test in a process of its own, and looking at the current one.
#pragma once

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <future>
#include <string>

namespace tilemul::test {

#ifdef __SANITIZE_THREAD__
inline constexpr bool thread_sanitizer = true;
#else
inline constexpr bool thread_sanitizer = false;
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool any_sanitizer = true;
#else
inline constexpr bool any_sanitizer = false;
#endif

/// Whether `check` returns true in a forked child within a minute.
template <class Check>
bool holds_in_child(const Check& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    try {
      _exit(check() ? 0 : 1);
    } catch (...) {
      _exit(2);
    }
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/// Runs `work` on a thread with a stack of 64 KiB, and passes on what it throws.
template <class Work>
void on_small_stack(const Work& work) {
  std::packaged_task<void()> task(work);
  pthread_attr_t attributes{};
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{64} << 10U);
  // A large frame would step over the usual guard of one page.
  pthread_attr_setguardsize(&attributes, std::size_t{1} << 20U);
  const auto body = [](void* function) -> void* {
    (*static_cast<decltype(task)*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  const int status = pthread_create(&thread, &attributes, body, &task);
  pthread_attr_destroy(&attributes);
  if (status != 0) throw std::system_error(status, std::generic_category());
  pthread_join(thread, nullptr);
  task.get_future().get();
}

/// A number from /proc/self/status, such as "Threads:" or "VmRSS:" (in KiB).
inline std::int64_t process_status(const std::string& key) {
  std::ifstream status("/proc/self/status");
  std::int64_t value = -1;
  for (std::string word; status >> word;) {
    if (word == key) status >> value;
  }
  return value;
}

inline void set_environment(const char* name, const char* value) {
  setenv(name, value, 1);  // NOLINT(concurrency-mt-unsafe): only called in a forked child
}

}  // namespace tilemul::test
