// AVX-512 F, BW, DQ and VL: 32 registers of 512 bits, and masks.
#pragma once

#include "cpu/isa/avx2/vectors.hpp"

#define TILEMUL_AVX512 "avx2,fma,f16c,bmi2,avx512f,avx512bw,avx512dq,avx512vl"
TILEMUL_BEGIN_TARGET(TILEMUL_AVX512)

// g++ 12 takes the intrinsics' own undefined operands for uninitialised.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif

namespace tilemul::cpu::avx512 {

// Templates over AVX2's own structs would have the same symbols here, with wider instructions.
struct F32x4 : avx2::F32x4 {
  static __mmask8 first(Index count) { return static_cast<__mmask8>((1U << count) - 1); }
  static Vector load_first(const std::byte* at, Index count) {
    return _mm_maskz_loadu_ps(first(count), at);
  }
  static void store_first(std::byte* at, Vector values, Index count) {
    _mm_mask_storeu_ps(at, first(count), values);
  }
};
struct F32x8 : avx2::F32x8 {};
struct F64x4 : avx2::F64x4 {
  using Narrow = F32x4;
};

/// What f32 and f64 share.
template <class T>
struct Lanes {
  using Scalar = T;
  static constexpr int lanes = 64 / sizeof(T);
  using Vector = VectorOf<T, lanes>;
  static constexpr std::string_view name = "avx512";
  static constexpr int registers = 32;
  static constexpr int main_vectors = 4;
  static constexpr bool masks_lanes = true;
  static constexpr bool prefetches_b = true;

  static auto pinned(auto vector) {
    asm("" : "+v"(vector));
    return vector;
  }
  /// Keeps its place in the program among other such calls.
  static void keep_in_order(Vector& vector) { asm volatile("" : "+v"(vector)); }
  static __mmask64 first(Index count) { return _bzhi_u64(~0ULL, static_cast<unsigned>(count)); }
  static Vector load(const std::byte* at) { return Vector(_mm512_loadu_ps(at)); }
  static void store(std::byte* at, Vector values) { _mm512_storeu_ps(at, __m512(values)); }
  static void stream(std::byte* at, Vector values) {
    _mm512_stream_ps(as<float>(at), __m512(values));
  }
  static void finish_streaming() { _mm_sfence(); }
  static Vector load_first(const std::byte* at, Index count) {
    return Vector(_mm512_maskz_loadu_ps(static_cast<__mmask16>(first(count * (16 / lanes))), at));
  }
  static void store_first(std::byte* at, Vector values, Index count) {
    _mm512_mask_storeu_ps(at, static_cast<__mmask16>(first(count * (16 / lanes))), __m512(values));
  }
  /// The lower half goes last, so it is what stays if both go to one place.
  static void store_halves(std::byte* lower, std::byte* upper, Vector values) {
    _mm256_storeu_ps(reinterpret_cast<float*>(upper), _mm512_extractf32x8_ps(__m512(values), 1));
    _mm256_storeu_ps(reinterpret_cast<float*>(lower), _mm512_castps512_ps256(__m512(values)));
  }
  static Vector splat(T value) {
    if constexpr (lanes == 16) return _mm512_set1_ps(value);
    if constexpr (lanes == 8) return _mm512_set1_pd(value);
  }
  static Vector broadcast(const std::byte* at) { return splat(read<T>(at)); }
  static __m512i load_bytes(const std::byte* at, Index count) {
    return _mm512_maskz_loadu_epi8(first(count), at);
  }
  static void copy_bytes(std::byte* to, const std::byte* from, Index count) {
    _mm512_mask_storeu_epi8(to, first(count), _mm512_loadu_si512(from));
  }
};

/// The operations on bytes and 16-bit halves that narrow formats need.
struct Integers {
  using Bits = VectorOf<std::uint32_t, 16>;
  using Bytes = VectorOf<std::uint8_t, 64>;

  static Bytes table(const ByteTable& entries) {
    return Bytes(_mm512_broadcast_i32x4(__builtin_bit_cast(__m128i, entries)));
  }
  static Bytes lookup(Bytes entries, Bytes index) {
    return Bytes(_mm512_shuffle_epi8(__m512i(entries), __m512i(index)));
  }
  static Bytes add_saturated(Bytes a, Bytes b) {
    return Bytes(_mm512_adds_epu8(__m512i(a), __m512i(b)));
  }
  static Bytes zero_unless(Bytes a, Bytes b) { return b != 0 ? a : Bytes{}; }
  static bool any(Bytes mask) { return _mm512_movepi8_mask(__m512i(mask)) != 0; }
  static Bits multiply_pairs(Bytes u, Bytes s) {
    return Bits(_mm512_maddubs_epi16(__m512i(u), __m512i(s)));
  }
  static Bits add_halves(Bits halves) {
    return Bits(_mm512_madd_epi16(__m512i(halves), _mm512_set1_epi16(1)));
  }
  static Bits add_half_products(Bits sums, Bits a, Bits b) {
    Bits products;
    asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(sums), "=v"(products) : "v"(a), "v"(b));
    return sums;
  }
  static Bits add_byte_products(Bits sums, Bytes u, Bytes s) {
    Bits products;
    asm("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0" : "+v"(sums), "=v"(products) : "v"(u), "v"(s));
    return sums;
  }
};

struct F32x16 : Lanes<float>, Integers {
  using Quad = F32x4;
  using Half = F32x8;
  using Base = F32x16;

  static Vector fma(Vector a, Vector b, Vector sum) {
    asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), TILEMUL_OR_MEMORY("v")(b));
    return sum;
  }
  static Vector compact_fma(Vector a, Vector b, Vector c) { return _mm512_fmadd_ps(a, b, c); }
  static Vector fma_from(const std::byte* a, Vector b, Vector sum) {
    asm("vfmadd231ps %2%{1to16%}, %1, %0"
        : "+v"(sum)
        : "v"(b), "m"(*as<std::byte[sizeof(float)]>(a)));
    return sum;
  }
  /// Broadcasts element `which` of the four at `run`, which share one load.
  [[gnu::always_inline]] static Vector one_of_four(const std::byte* run, int which) {
    const Vector four = _mm512_broadcast_f32x4(_mm_loadu_ps(as<float>(run)));
    if (which < 2)
      return which == 0 ? _mm512_permute_ps(four, 0x00) : _mm512_permute_ps(four, 0x55);
    return which == 2 ? _mm512_permute_ps(four, 0xAA) : _mm512_permute_ps(four, 0xFF);
  }
  static Vector sqrt(Vector values) { return _mm512_sqrt_ps(values); }

  static Vector load_f16(const std::byte* at) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(as<__m256i_u>(at)));
  }
  static void store_f16(std::byte* at, Vector values) {
    _mm256_storeu_si256(as<__m256i_u>(at), _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
  }
  static Bits load_u16(const std::byte* at) {
    return Bits(_mm512_cvtepu16_epi32(_mm256_loadu_si256(as<__m256i_u>(at))));
  }
  static void store_u16(std::byte* at, Bits bits) {
    _mm256_storeu_si256(as<__m256i_u>(at), _mm512_cvtepi32_epi16(__m512i(bits)));
  }
  static void store_u8(std::byte* at, Bits bits) {
    _mm_storeu_si128(as<__m128i_u>(at), _mm512_cvtepi32_epi8(__m512i(bits)));
  }

  /// From memory an insertion is a blend, and leaves the ports of the shuffles free.
  template <int Quarter>
  static Vector with_quad(Vector quads, const std::byte* at) {
    if constexpr (Quarter == 0) return _mm512_castps128_ps512(Quad::load(at));
    asm("vinsertf32x4 %2, %1, %0, %0"
        : "+v"(quads)
        : "m"(*as<std::byte[sizeof(Quad::Vector)]>(at)), "n"(Quarter));
    return quads;
  }
  template <int Quarter>
  static Vector with_quad(Vector quads, const std::byte* at, Index count) {
    return _mm512_insertf32x4(quads, Quad::load_first(at, count), Quarter);
  }
  /// The first `count` of four elements, and zeros, in every quarter. It reads nothing else.
  [[gnu::always_inline]] static Vector repeated_quad(const std::byte* at, Index count) {
    if (__builtin_constant_p(count) != 0 && count == 4)
      return _mm512_broadcast_f32x4(Quad::load(at));
    Vector quads;
    asm("vbroadcastf32x4 %1, %0%{%2%}%{z%}"
        : "=v"(quads)
        : "m"(*as<std::byte[sizeof(Quad::Vector)]>(at)),
          "Yk"(static_cast<__mmask16>(0x1111U * Quad::first(count))));
    return quads;
  }

  // Every fourth run shares a register, so that no shuffle crosses its quarters.
  static void transpose(const Quad::Vector (&runs)[16], Vector (&out)[4]) {
    Vector joined[4];
    TILEMUL_EACH (i, 4) {
      const Vector low = _mm512_castps256_ps512(_mm256_set_m128(runs[i + 4], runs[i]));
      joined[i] = _mm512_insertf32x4(_mm512_insertf32x4(low, runs[i + 8], 2), runs[i + 12], 3);
    }
    transpose_quarters(joined, out);
  }

  static void transpose(const Half::Vector (&runs)[16], Vector (&out)[8]) {
    const auto join = [&](int i) {
      return _mm512_insertf32x8(_mm512_castps256_ps512(runs[i]), runs[i + 4], 1);
    };
    Vector joined[2][4];
    TILEMUL_EACH (i, 4) {
      joined[0][i] = _mm512_shuffle_f32x4(join(i), join(i + 8), 0x88);
      joined[1][i] = _mm512_shuffle_f32x4(join(i), join(i + 8), 0xDD);
    }
    transpose_quarters(joined[0], out);
    transpose_quarters(joined[1], out + 4);
  }

  static void transpose(Vector (&square)[16]) {
    Vector joined[4][4];
    TILEMUL_EACH (i, 4) {
      Vector runs[]{square[i], square[i + 4], square[i + 8], square[i + 12]};
      exchange_quarters(runs);
      TILEMUL_EACH (quarter, 4) joined[quarter][i] = runs[quarter];
    }
    TILEMUL_EACH (quarter, 4) transpose_quarters(joined[quarter], square + (4 * quarter));
  }

  /// Quarter j of vector i becomes quarter i of vector j.
  static void exchange_quarters(Vector (&four)[4]) {
    const Vector low01 = _mm512_shuffle_f32x4(four[0], four[1], 0x44);
    const Vector high01 = _mm512_shuffle_f32x4(four[0], four[1], 0xEE);
    const Vector low23 = _mm512_shuffle_f32x4(four[2], four[3], 0x44);
    const Vector high23 = _mm512_shuffle_f32x4(four[2], four[3], 0xEE);
    four[0] = _mm512_shuffle_f32x4(low01, low23, 0x88);
    four[1] = _mm512_shuffle_f32x4(low01, low23, 0xDD);
    four[2] = _mm512_shuffle_f32x4(high01, high23, 0x88);
    four[3] = _mm512_shuffle_f32x4(high01, high23, 0xDD);
  }

  static void transpose_quarters(const Vector (&joined)[4], Vector* out) {
    const Vector low01 = _mm512_shuffle_ps(joined[0], joined[1], 0x44);
    const Vector high01 = _mm512_shuffle_ps(joined[0], joined[1], 0xEE);
    const Vector low23 = _mm512_shuffle_ps(joined[2], joined[3], 0x44);
    const Vector high23 = _mm512_shuffle_ps(joined[2], joined[3], 0xEE);
    out[0] = _mm512_shuffle_ps(low01, low23, 0x88);
    out[1] = _mm512_shuffle_ps(low01, low23, 0xDD);
    out[2] = _mm512_shuffle_ps(high01, high23, 0x88);
    out[3] = _mm512_shuffle_ps(high01, high23, 0xDD);
  }
};

struct F64x8 : Lanes<double> {
  using Narrow = F32x8;
  using Quad = F64x4;
  using Base = F64x8;

  static Vector fma(Vector a, Vector b, Vector sum) {
    asm("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
  static Vector compact_fma(Vector a, Vector b, Vector c) { return _mm512_fmadd_pd(a, b, c); }
  static Vector fma_from(const std::byte* a, Vector b, Vector sum) {
    asm("vfmadd231pd %2%{1to8%}, %1, %0"
        : "+v"(sum)
        : "v"(b), "m"(*as<std::byte[sizeof(double)]>(a)));
    return sum;
  }
  static Vector sqrt(Vector values) { return _mm512_sqrt_pd(values); }
  static Vector widen(Narrow::Vector values) { return _mm512_cvtps_pd(values); }
  static Narrow::Vector narrow(Vector values) { return _mm512_cvtpd_ps(values); }

  static void transpose(const Quad::Vector (&runs)[8], Vector (&out)[4]) {
    Vector joined[4];
    TILEMUL_EACH (i, 4)
      joined[i] = _mm512_insertf64x4(_mm512_castpd256_pd512(runs[i]), runs[i + 4], 1);
    TILEMUL_EACH (k, 2) {
      const auto pick = k == 0 ? _mm512_unpacklo_pd(joined[0], joined[1])
                               : _mm512_unpackhi_pd(joined[0], joined[1]);
      const auto rest = k == 0 ? _mm512_unpacklo_pd(joined[2], joined[3])
                               : _mm512_unpackhi_pd(joined[2], joined[3]);
      out[k] = __builtin_shufflevector(pick, rest, 0, 1, 8, 9, 4, 5, 12, 13);
      out[k + 2] = __builtin_shufflevector(pick, rest, 2, 3, 10, 11, 6, 7, 14, 15);
    }
  }
};

/// What VNNI adds. These are written out so that they need no target of their own.
struct Vnni : F32x16 {
  static constexpr std::string_view name = "avx512_vnni";
  static constexpr Type quad_type = Type::u8;

  static Bits add_quad_products(Bits sums, Bits b, Bits a) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(b), TILEMUL_OR_MEMORY("v")(a));
    return sums;
  }
};

extern const KernelTable words;

}  // namespace tilemul::cpu::avx512

TILEMUL_END_TARGET
