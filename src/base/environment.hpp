// Reading environment variables.
#pragma once

#include <cstdlib>
#include <string_view>

namespace tilemul {

/// Empty when the variable is not set.
inline std::string_view environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): tilemul never sets one
  return value == nullptr ? std::string_view() : value;
}

}  // namespace tilemul
