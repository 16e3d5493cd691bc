// Interleaving two vectors. It is apart from `vector.hpp` because nvcc cannot parse it.
#pragma once

#include <utility>

namespace tilemul {

/// The lanes of the first half (0) or the second (1) of two vectors, interleaved.
template <int Half, class Vector>
[[gnu::always_inline]] inline Vector zip(Vector a, Vector b) {
  constexpr int lanes = sizeof a / sizeof a[0];
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
    return Vector(
        __builtin_shufflevector(a, b, (((Half * lanes) + Lane) / 2) + (Lane % 2 * lanes)...));
  }(std::make_integer_sequence<int, lanes>());
}

}  // namespace tilemul
