// The compiler's own vector types.
#pragma once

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

}  // namespace tilemul
