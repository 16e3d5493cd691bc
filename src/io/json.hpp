// The limit on the JSON of a safetensors header or an index.
#pragma once

#include <string_view>

#include "io/array.hpp"

namespace tilemul::io {

/// A header needs three levels, and the format's own library reads this many.
inline constexpr int deepest_nesting = 128;

/// Parsing would take a hundred bytes of memory for each open bracket.
inline void require_shallow(std::string_view json, std::string_view what) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char letter = json[at];
    if (letter == '"') in_string = !in_string;
    if (in_string) {
      at += letter == '\\' ? 1 : 0;
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if ((letter == '[' || letter == '{') && ++depth > deepest_nesting) {
      refuse("{} is damaged: it is nested over {} deep", what, deepest_nesting);
    }
  }
}

}  // namespace tilemul::io
