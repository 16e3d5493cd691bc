// The vectors behind the CPU's tiles, as wide as the compiler's flags allow.
#pragma once

#include <cstring>
#include <numeric>
#include <utility>

#include "tilemul/tile/elements.hpp"

#ifdef __AVX__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// Files that were compiled for different CPUs must not share these functions.
#ifdef __AVX512F__
#define TILEMUL_TILE_TARGET avx512
#elif defined(__AVX__)
#define TILEMUL_TILE_TARGET avx
#else
#define TILEMUL_TILE_TARGET baseline
#endif

namespace tilemul::tile::inline TILEMUL_TILE_TARGET::simd {

#ifdef __AVX512F__
inline constexpr int widest = 16;
#elif defined(__AVX__)
inline constexpr int widest = 8;
#else
inline constexpr int widest = 4;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int registers = 32;
#else
inline constexpr int registers = 16;
#endif

/// The widest vector that fits a side a whole number of times.
constexpr int lanes_for(int side) { return std::gcd(side, widest); }

template <class T, int Lanes>
struct VectorType {
  // NOLINTNEXTLINE(modernize-use-using): g++ ignores the attribute on a dependent alias
  typedef T Type __attribute__((vector_size(sizeof(T) * Lanes)));
};

template <class T, int Lanes>
using Vector = typename VectorType<T, Lanes>::Type;

template <class T, int Lanes>
[[gnu::always_inline]] inline Vector<T, Lanes> load(const void* address) {
  Vector<T, Lanes> vector;
  std::memcpy(&vector, address, sizeof vector);
  return vector;
}

template <class V>
[[gnu::always_inline]] inline void store(void* address, V vector) {
  std::memcpy(address, &vector, sizeof vector);
}

/// Written out, since whether the compiler fuses the two depends on its flags.
template <class V>
[[gnu::always_inline]] inline V multiply_add(float a, V b, V sum) {
#ifdef __AVX512F__
  if constexpr (sizeof(V) == 64) return _mm512_fmadd_ps(_mm512_set1_ps(a), b, sum);
#endif
#ifdef __FMA__
  if constexpr (sizeof(V) == 32) return _mm256_fmadd_ps(_mm256_set1_ps(a), b, sum);
#elif defined(__aarch64__)
  if constexpr (sizeof(V) == 16) return vfmaq_n_f32(sum, b, a);
#endif
  return (a * b) + sum;
}

/// `SmallFloat::decode` in every lane.
template <class Format, int Lanes>
[[gnu::always_inline]] inline Vector<float, Lanes> decode(Vector<std::uint32_t, Lanes> codes) {
  using Floats = Vector<float, Lanes>;
  using Bits = Vector<std::uint32_t, Lanes>;
  if constexpr (Format::rebias == 0) return Floats(codes << Format::dropped);
  const Bits magnitude = codes & Format::nan;
  const Bits normal = (magnitude << Format::dropped) + Format::rebias;
  const auto subnormal =
      Bits(Floats(magnitude + Format::subnormal_unit) - bits_as<float>(Format::subnormal_unit));
  const Bits finite = magnitude < Format::least_normal ? subnormal : normal;
  const Bits bits = magnitude < Format::overflow ? finite : normal | Format::f32_infinity;
  return Floats(bits | ((codes << Format::sign_shift) & Format::f32_sign));
}

/// Consecutive elements as floats, rounded if they are to be tf32.
template <class Element, int Lanes, class T>
[[gnu::always_inline]] inline Vector<float, Lanes> widen(const T* elements) {
  using Floats = Vector<float, Lanes>;
  using Bits = Vector<std::uint32_t, Lanes>;
  if constexpr (std::is_same_v<T, Float16>) {
#ifdef __AVX512F__
    // The form without a mask draws a false warning from g++ 12.
    if constexpr (Lanes == 16)
      return _mm512_maskz_cvtph_ps(0xFFFF, __m256i(load<std::uint16_t, Lanes>(elements)));
#endif
#ifdef __F16C__
    if constexpr (Lanes == 8) return _mm256_cvtph_ps(__m128i(load<std::uint16_t, Lanes>(elements)));
#elif defined(__aarch64__)
    if constexpr (Lanes == 4)
      return vcvt_f32_f16(float16x4_t(load<std::uint16_t, Lanes>(elements)));
#endif
  }
  if constexpr (Half<T> || Float8<T>) {
    return decode<FormatOf<T>, Lanes>(
        __builtin_convertvector(load<decltype(T::bits), Lanes>(elements), Bits));
  } else if constexpr (Byte<T>) {
    using Wholes = Vector<std::int32_t, Lanes>;
    return __builtin_convertvector(__builtin_convertvector(load<T, Lanes>(elements), Wholes),
                                   Floats);
  } else if constexpr (std::is_same_v<Element, Tf32>) {
    const Bits bits = load<std::uint32_t, Lanes>(elements);
    return Floats((bits << 1U) > 0xFF00'0000U ? bits : (bits + 0x1000U) & ~0x1FFFU);
  } else {
    return load<float, Lanes>(elements);
  }
}

/// Exchanges the blocks of `Size` that lie off the diagonal, and then all smaller ones.
template <int Lanes, int Size = Lanes / 2>
[[gnu::always_inline]] inline void transpose(Vector<float, Lanes>* rows) {
  if constexpr (Size > 0) {
    const auto exchange = [&]<int... Lane>(int row, std::integer_sequence<int, Lane...>) {
      const Vector<float, Lanes> upper = rows[row];
      const Vector<float, Lanes> lower = rows[row + Size];
      // The compilers make shuffles of these. nvcc cannot pass their own built-ins on.
      rows[row] = Vector<float, Lanes>{((Lane & Size) != 0 ? lower[Lane ^ Size] : upper[Lane])...};
      rows[row + Size] =
          Vector<float, Lanes>{((Lane & Size) != 0 ? lower[Lane] : upper[Lane ^ Size])...};
    };
#pragma GCC unroll 16
    for (int row = 0; row < Lanes; ++row) {
      if ((row & Size) == 0) exchange(row, std::make_integer_sequence<int, Lanes>());
    }
    transpose<Lanes, Size / 2>(rows);
  }
}

}  // namespace tilemul::tile::inline TILEMUL_TILE_TARGET::simd
