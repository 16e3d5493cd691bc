// Reading environment variables.
#pragma once

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "tilemul/types.hpp"

namespace tilemul {

/// Empty when the variable is not set.
inline std::string_view environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): tilemul never sets one
  return value == nullptr ? std::string_view() : value;
}

inline constinit std::atomic<bool> ignores_bad_environment{false};

/// `parse` of a variable's value. If that throws and bad values are ignored, it is taken as unset.
template <class Parse>
auto from_environment(const char* name, const Parse& parse) {
  try {
    return parse(environment(name));
  } catch (const Error& error) {
    if (!ignores_bad_environment) throw;
    static_cast<void>(std::fprintf(stderr, "tilemul: ignoring %s: %s\n", name, error.what()));
    return parse(std::string_view());
  }
}

}  // namespace tilemul
