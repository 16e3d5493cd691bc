// Building messages, and throwing them.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <locale>
#include <ostream>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>

#include "tilemul/dims.hpp"
#include "tilemul/types.hpp"

namespace tilemul {

inline std::ostream& operator<<(std::ostream& stream, const Dims& dims) {
  return stream << to_string(dims);
}

/// Anything that a stream can write. Without its type, all messages share the code of one stream.
struct TextPart {
  const void* value;
  void (*write)(std::ostream& stream, const void* value);
};

[[gnu::noinline]] inline std::string joined(std::initializer_list<TextPart> parts) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  for (const TextPart& part : parts) part.write(stream, part.value);
  return stream.str();
}

template <class Part>
void write_part(std::ostream& stream, const void* value) {
  stream << *static_cast<const Part*>(value);
}

/// String literals of every length share their code.
template <class Part>
using PassedPart = std::conditional_t<std::is_array_v<Part>, const char*, const Part&>;

template <class Part>
TextPart part_of(const Part& part) {
  return {static_cast<const void*>(&part), &write_part<Part>};
}

template <class... Parts>
std::string text(const Parts&... parts) {
  return joined({part_of(static_cast<PassedPart<Parts>>(parts))...});
}

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_joined(
    std::initializer_list<TextPart> parts) {
  throw Error(joined(parts));
}

/// Out of line, so that a check costs its caller one comparison.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void throw_parts(Parts... parts) {
  throw_joined({part_of(parts)...});
}

template <class... Parts>
[[noreturn, gnu::always_inline]] inline void fail(const Parts&... parts) {
  throw_parts<PassedPart<Parts>...>(parts...);
}

/// Whether `given` is `lower_case` in any letter case.
constexpr bool spells(std::string_view given, std::string_view lower_case) {
  return !given.empty() && std::ranges::equal(given, lower_case, [](char letter, char lower) {
    return (letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter) == lower;
  });
}

}  // namespace tilemul
