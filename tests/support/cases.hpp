// A test program that needs no framework, for a machine that has only a compiler and a GPU.
#pragma once

#include <cstdio>
#include <exception>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tilemul::test {

inline std::map<std::string, void (*)()>& cases() {
  static std::map<std::string, void (*)()> registered;
  return registered;
}

#define TILEMUL_CASE(name)                                                             \
  void name();                                                                         \
  const bool name##_is_listed = tilemul::test::cases().emplace(#name, &(name)).second; \
  void name()

/// The exit status that CTest counts as a skip.
inline constexpr int skipped = 77;

#define TILEMUL_REQUIRE(condition, details) \
  tilemul::test::require_at((condition), __FILE__, __LINE__, #condition, (details))

inline void require_at(bool holds, const char* file, int line, const char* condition,
                       const std::string& details) {
  if (!holds) {
    throw std::logic_error(std::string(file) + ":" + std::to_string(line) + ": " + condition +
                           "; " + details);
  }
}

/// The message of what `action` throws; empty if it does not.
template <class Action>
std::string refusal_of(const Action& action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "";
}

#define TILEMUL_REQUIRE_REFUSAL(action, words)                              \
  do {                                                                      \
    const std::string message = tilemul::test::refusal_of([&] { action; }); \
    TILEMUL_REQUIRE(message.find(words) != std::string::npos, message);     \
  } while (false)

/// Runs the cases whose names start with one of `prefixes`, or all without any, and gives the exit
/// status.
inline int run_cases(std::span<char*> prefixes) {
  int ran = 0;
  int failed = 0;
  for (const auto& [name, run] : cases()) {
    bool is_chosen = prefixes.empty();
    for (const char* prefix : prefixes) is_chosen = is_chosen || name.starts_with(prefix);
    if (!is_chosen) continue;
    ++ran;
    try {
      run();
      std::printf("passed %s\n", name.c_str());
    } catch (const std::exception& error) {
      std::printf("FAILED %s: %s\n", name.c_str(), error.what());
      ++failed;
    }
    static_cast<void>(std::fflush(stdout));
  }
  std::printf("%d of %d cases passed\n", ran - failed, ran);
  return ran > 0 && failed == 0 ? 0 : 1;
}

}  // namespace tilemul::test
