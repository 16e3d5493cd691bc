// Reading up to 16 bytes, and nothing beyond them, without a trip through memory. A vector that is
// loaded from smaller stores has to wait until they retire.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/vector.hpp"

namespace tilemul {

/// `count` bytes, then zeros. Two loads that overlap cover any count.
[[gnu::always_inline]] inline VectorOf<std::uint64_t, 2> load_few(const std::byte* source,
                                                                  Index count) {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  if (count >= 8) {
    low = read<std::uint64_t>(source);
    if (count > 8) high = read<std::uint64_t>(source + count - 8) >> (8 * (16 - count));
  } else if (count >= 4) {
    const std::uint64_t last = read<std::uint32_t>(source + count - 4);
    low = read<std::uint32_t>(source) | (last << (8 * (count - 4)));
  } else if (count >= 2) {
    const std::uint64_t last = read<std::uint8_t>(source + count - 1);
    low = read<std::uint16_t>(source) | (last << (8 * (count - 1)));
  } else if (count == 1) {
    low = read<std::uint8_t>(source);
  }
  return VectorOf<std::uint64_t, 2>{low, high};
}

}  // namespace tilemul
