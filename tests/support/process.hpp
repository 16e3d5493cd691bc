// Running part of a test in a process of its own, and looking at the current one.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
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
