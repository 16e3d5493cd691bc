// The compiler's own vector types.
#pragma once

#include <utility>

namespace tilemul {

template <class T, int Lanes>
struct VectorType {
  // NOLINTNEXTLINE(modernize-use-using): g++ ignores the attribute on a dependent alias
  typedef T Type __attribute__((vector_size(sizeof(T) * Lanes)));
};

template <class T, int Lanes>
using VectorOf = typename VectorType<T, Lanes>::Type;

/// A vector of `Word` with the size of `Vector`.
template <class Word, class Vector>
struct SameLanes {
  using Type = VectorOf<Word, sizeof(Vector) / sizeof(Word)>;
};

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
