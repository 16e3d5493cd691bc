// The post-ops for one thread. They are written for the compiler's vector types, which device code
// lacks, so `Lane` behaves as a vector of one element does.
#pragma once

#include <cmath>
#include <utility>

#include "format/post_op_math.hpp"
#include "tilemul/tile/elements.hpp"

namespace tilemul::cuda {

template <class T>
struct Lane {
  /// A comparison gives all ones or zero.
  using Mask = Lane<std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>>;

  T value = 0;

  Lane() = default;
  constexpr Lane(T number) : value(number) {}
  /// Keeps the bits.
  template <class Other>
  constexpr explicit Lane(Lane<Other> other) : value(tile::bits_as<T>(other.value)) {}
  constexpr explicit operator bool() const { return value != 0; }

  friend constexpr Lane operator-(Lane x) { return -x.value; }
  friend constexpr Lane operator~(Lane x) { return ~x.value; }
  friend constexpr Lane operator+(Lane x, Lane y) { return x.value + y.value; }
  friend constexpr Lane operator-(Lane x, Lane y) { return x.value - y.value; }
  friend constexpr Lane operator*(Lane x, Lane y) { return x.value * y.value; }
  friend constexpr Lane operator/(Lane x, Lane y) { return x.value / y.value; }
  friend constexpr Lane operator&(Lane x, Lane y) { return x.value & y.value; }
  friend constexpr Lane operator|(Lane x, Lane y) { return x.value | y.value; }
  friend constexpr Lane operator<<(Lane x, int count) { return x.value << count; }
  friend constexpr Lane operator>>(Lane x, int count) { return x.value >> count; }
  friend constexpr Mask operator<(Lane x, Lane y) { return x.value < y.value ? -1 : 0; }
  friend constexpr Mask operator<=(Lane x, Lane y) { return x.value <= y.value ? -1 : 0; }
  friend constexpr Mask operator>(Lane x, Lane y) { return y < x; }
  friend constexpr Mask operator>=(Lane x, Lane y) { return y <= x; }
  friend constexpr Mask operator==(Lane x, Lane y) { return x.value == y.value ? -1 : 0; }
  friend constexpr Mask operator!=(Lane x, Lane y) { return x.value != y.value ? -1 : 0; }
};

template <class Float>
struct OneLane {
  using Scalar = Float;
  using Vector = Lane<Float>;

  TILEMUL_ANYWHERE static Vector splat(Float value) { return value; }
  TILEMUL_ANYWHERE static Vector fma(Vector a, Vector b, Vector c) {
    return std::fma(a.value, b.value, c.value);
  }
  TILEMUL_ANYWHERE static Vector sqrt(Vector x) { return std::sqrt(x.value); }
};

/// A binary search for the op, among those from `First` to before `End`.
template <class Float, std::size_t First, std::size_t End>
__device__ __forceinline__ Float apply_among(Op op, Float x, Float y, Float a, Float b) {
  if constexpr (First + 1 == End) {
    return PostOpMath<OneLane<Float>>::template apply<static_cast<Op>(First)>(x, y, a, b).value;
  } else {
    constexpr std::size_t middle = (First + End) / 2;
    return op < static_cast<Op>(middle) ? apply_among<Float, First, middle>(op, x, y, a, b)
                                        : apply_among<Float, middle, End>(op, x, y, a, b);
  }
}

/// The arguments are those of `PostOpMath::apply`.
template <class Float>
__device__ __noinline__ Float apply_post_op(Op op, Float x, Float y, Float a, Float b) {
  return apply_among<Float, 0, op_count>(op, x, y, a, b);
}

}  // namespace tilemul::cuda

template <class Word, class T>
struct tilemul::SameLanes<Word, tilemul::cuda::Lane<T>> {
  using Type = cuda::Lane<Word>;
};
