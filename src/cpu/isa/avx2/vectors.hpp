// AVX2 with FMA and F16C: sixteen registers of 256 bits.
#pragma once

#include <immintrin.h>

#include "cpu/kernels/prelude.hpp"

#define TILEMUL_AVX2 "avx2,fma,f16c"
TILEMUL_BEGIN_TARGET(TILEMUL_AVX2)

namespace tilemul::cpu::avx2 {

/// What f32 and f64 share.
template <class T>
struct Lanes {
  using Scalar = T;
  static constexpr int lanes = 32 / sizeof(T);
  using Vector = VectorOf<T, lanes>;
  static constexpr std::string_view name = "avx2";
  static constexpr int registers = 16;
  static constexpr int main_vectors = 2;
  static constexpr bool masks_lanes = true;

  static Vector load(const std::byte* at) { return Vector(_mm256_loadu_ps(as<float>(at))); }
  static void store(std::byte* at, Vector values) {
    _mm256_storeu_ps(as<float>(at), __m256(values));
  }
  static Vector load_first(const std::byte* at, Index count) {
    const auto live = __v8si{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<int>(count * (8 / lanes));
    return Vector(_mm256_maskload_ps(as<float>(at), __m256i(live)));
  }
  /// Fewer than all. A masked store is microcoded on AMD.
  static void store_first(std::byte* at, Vector values, Index count) {
    const Index words = count * (8 / lanes);
    __m128 rest = _mm256_castps256_ps128(__m256(values));
    if ((words & 4) != 0) {
      _mm_storeu_ps(as<float>(at), rest);
      rest = _mm256_extractf128_ps(__m256(values), 1);
    }
    if ((words & 2) != 0) {
      _mm_storeu_si64(at + (4 * (words & 4)), _mm_castps_si128(rest));
      rest = _mm_movehl_ps(rest, rest);
    }
    if ((words & 1) != 0) _mm_storeu_si32(at + (4 * (words & 6)), _mm_castps_si128(rest));
  }
  static Vector splat(T value) {
    if constexpr (lanes == 8) return _mm256_set1_ps(value);
    if constexpr (lanes == 4) return _mm256_set1_pd(value);
  }
  static Vector broadcast(const std::byte* at) { return splat(read<T>(at)); }
};

struct F32x4 : PlainLanes<float, 4> {
  using Bits = VectorOf<std::uint32_t, 4>;

  static Vector load_f16(const std::byte* at) { return _mm_cvtph_ps(_mm_loadu_si64(at)); }
  static void store_f16(std::byte* at, Vector values) {
    _mm_storeu_si64(at, _mm_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
  }
  static Bits load_u16(const std::byte* at) { return Bits(_mm_cvtepu16_epi32(_mm_loadu_si64(at))); }
  static void store_u16(std::byte* at, Bits bits) {
    _mm_storeu_si64(at, _mm_packus_epi32(__m128i(bits), __m128i(bits)));
  }
  static void store_u8(std::byte* at, Bits bits) {
    _mm_storeu_si32(at, _mm_shuffle_epi8(__m128i(bits), _mm_set1_epi32(0x0C08'0400)));
  }
};

/// The operations on bytes and 16-bit halves that narrow formats need.
struct Integers {
  using Bits = VectorOf<std::uint32_t, 8>;
  using Bytes = VectorOf<std::uint8_t, 32>;

  static Bytes table(const ByteTable& entries) {
    return Bytes(_mm256_broadcastsi128_si256(__builtin_bit_cast(__m128i, entries)));
  }
  static Bytes lookup(Bytes entries, Bytes index) {
    return Bytes(_mm256_shuffle_epi8(__m256i(entries), __m256i(index)));
  }
  static Bytes add_saturated(Bytes a, Bytes b) {
    return Bytes(_mm256_adds_epu8(__m256i(a), __m256i(b)));
  }
  static Bytes zero_unless(Bytes a, Bytes b) {
    return Bytes(_mm256_sign_epi8(__m256i(a), __m256i(b)));
  }
  static bool any(Bytes mask) { return _mm256_movemask_epi8(__m256i(mask)) != 0; }
  static Bits multiply_pairs(Bytes u, Bytes s) {
    return Bits(_mm256_maddubs_epi16(__m256i(u), __m256i(s)));
  }
  static Bits add_halves(Bits halves) {
    return Bits(_mm256_madd_epi16(__m256i(halves), _mm256_set1_epi16(1)));
  }

  // Left to itself, g++ regroups these sums, and spills the products that it then has to keep.
  static Bits add_half_products(Bits sums, Bits a, Bits b) {
    Bits products;
    asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+x"(sums), "=x"(products) : "x"(a), "x"(b));
    return sums;
  }
  static Bits add_byte_products(Bits sums, Bytes u, Bytes s) {
    Bits products;
    asm("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0" : "+x"(sums), "=x"(products) : "x"(u), "x"(s));
    return sums;
  }
};

struct F32x8 : Lanes<float>, Integers {
  using Quad = F32x4;
  using Base = F32x8;

  // With the intrinsic, g++ overwrites an operand instead, and spills while moving the sums back.
  static Vector fma(Vector a, Vector b, Vector sum) {
    asm("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
  }
  static Vector compact_fma(Vector a, Vector b, Vector c) { return _mm256_fmadd_ps(a, b, c); }
  static Vector sqrt(Vector values) { return _mm256_sqrt_ps(values); }

  static Vector load_f16(const std::byte* at) {
    return _mm256_cvtph_ps(_mm_loadu_si128(as<__m128i_u>(at)));
  }
  static void store_f16(std::byte* at, Vector values) {
    _mm_storeu_si128(as<__m128i_u>(at), _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
  }
  static Bits load_u16(const std::byte* at) {
    return Bits(_mm256_cvtepu16_epi32(_mm_loadu_si128(as<__m128i_u>(at))));
  }
  static void store_u16(std::byte* at, Bits bits) {
    const auto wide = __m256i(bits);
    _mm_storeu_si128(as<__m128i_u>(at), _mm_packus_epi32(_mm256_castsi256_si128(wide),
                                                         _mm256_extracti128_si256(wide, 1)));
  }
  static void store_u8(std::byte* at, Bits bits) {
    const __m256i quads = _mm256_shuffle_epi8(__m256i(bits), _mm256_set1_epi32(0x0C08'0400));
    _mm_storeu_si64(
        at, _mm_unpacklo_epi32(_mm256_castsi256_si128(quads), _mm256_extracti128_si256(quads, 1)));
  }

  // Runs i and i + 4 share a register, so that no shuffle crosses its halves.
  static void transpose(const Quad::Vector (&runs)[8], Vector (&out)[4]) {
    const auto join = [&](int i) { return _mm256_set_m128(runs[i + 4], runs[i]); };
    const Vector low01 = _mm256_shuffle_ps(join(0), join(1), 0x44);
    const Vector high01 = _mm256_shuffle_ps(join(0), join(1), 0xEE);
    const Vector low23 = _mm256_shuffle_ps(join(2), join(3), 0x44);
    const Vector high23 = _mm256_shuffle_ps(join(2), join(3), 0xEE);
    out[0] = _mm256_shuffle_ps(low01, low23, 0x88);
    out[1] = _mm256_shuffle_ps(low01, low23, 0xDD);
    out[2] = _mm256_shuffle_ps(high01, high23, 0x88);
    out[3] = _mm256_shuffle_ps(high01, high23, 0xDD);
  }
};

struct F64x4 : Lanes<double> {
  using Narrow = F32x4;
  using Quad = F64x4;
  using Base = F64x4;

  static Vector fma(Vector a, Vector b, Vector sum) {
    asm("vfmadd231pd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
  }
  static Vector compact_fma(Vector a, Vector b, Vector c) { return _mm256_fmadd_pd(a, b, c); }
  static Vector sqrt(Vector values) { return _mm256_sqrt_pd(values); }
  static Vector widen(Narrow::Vector values) { return _mm256_cvtps_pd(values); }
  static Narrow::Vector narrow(Vector values) { return _mm256_cvtpd_ps(values); }

  static void transpose(const Vector (&runs)[4], Vector (&out)[4]) {
    const Vector low02 = _mm256_insertf128_pd(runs[0], _mm256_castpd256_pd128(runs[2]), 1);
    const Vector low13 = _mm256_insertf128_pd(runs[1], _mm256_castpd256_pd128(runs[3]), 1);
    const Vector high02 = _mm256_permute2f128_pd(runs[0], runs[2], 0x31);
    const Vector high13 = _mm256_permute2f128_pd(runs[1], runs[3], 0x31);
    out[0] = _mm256_unpacklo_pd(low02, low13);
    out[1] = _mm256_unpackhi_pd(low02, low13);
    out[2] = _mm256_unpacklo_pd(high02, high13);
    out[3] = _mm256_unpackhi_pd(high02, high13);
  }
};

extern const KernelTable words;

}  // namespace tilemul::cpu::avx2

TILEMUL_END_TARGET
