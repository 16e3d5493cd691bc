// Building messages, and throwing them.
#pragma once

#include <algorithm>
#include <locale>
#include <ostream>
#include <sstream>
#include <string>
#include <string_view>

#include "tilemul/dims.hpp"
#include "tilemul/types.hpp"

namespace tilemul {

inline std::ostream& operator<<(std::ostream& stream, const Dims& dims) {
  return stream << to_string(dims);
}

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  (stream << ... << parts);
  return stream.str();
}

/// Out of line, so that a check costs its caller one comparison.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Error(text(parts...));
}

/// Whether `given` is `lower_case` in any letter case.
constexpr bool spells(std::string_view given, std::string_view lower_case) {
  return !given.empty() && std::ranges::equal(given, lower_case, [](char letter, char lower) {
    return (letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter) == lower;
  });
}

}  // namespace tilemul
