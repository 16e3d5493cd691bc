// Interleaving two vectors, within each 16 bytes as the instructions do.
#pragma once

#include <array>
#include <utility>

namespace tilemul::cpu {

/// The lanes of the first half (0) or the second (1).
template <int Half, class Vector>
[[gnu::always_inline]] inline Vector zip(Vector a, Vector b) {
  constexpr int lanes = sizeof a / sizeof a[0];
  constexpr int run = 16 / sizeof a[0];
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) __attribute__((always_inline)) {
    return Vector(__builtin_shufflevector(
        a, b, (Lane / run * run) + (((Half * run) + (Lane % run)) / 2) + (Lane % 2 * lanes)...));
  }(std::make_integer_sequence<int, lanes>());
}

/// The even lanes (0) or the odd ones (1) of all of `a`, and then of `b`.
template <int Half, class Vector>
[[gnu::always_inline]] inline Vector unzip(Vector a, Vector b) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) __attribute__((always_inline)) {
    return Vector(__builtin_shufflevector(a, b, (2 * Lane) + Half...));
  }(std::make_integer_sequence<int, sizeof a / sizeof a[0]>());
}

/// Zips each vector with the one half the square away, once for each bit of a lane's number.
template <class Vector, int Side>
[[gnu::always_inline]] inline void transpose_square(Vector (&square)[Side]) {
#pragma GCC unroll 4
  for (int round = 1; round < Side; round *= 2) {
    const std::array before = std::to_array(square);
#pragma GCC unroll 16
    for (int index = 0; index < Side; index += 2) {
      square[index] = zip<0>(before[index / 2], before[(index + Side) / 2]);
      square[index + 1] = zip<1>(before[index / 2], before[(index + Side) / 2]);
    }
  }
}

}  // namespace tilemul::cpu
