// NEON, which every 64-bit Arm has: 32 registers of 128 bits.
#pragma once

#include <arm_neon.h>

#include "cpu/kernels/codecs/zip.hpp"
#include "cpu/kernels/prelude.hpp"

namespace tilemul::cpu::neon {

template <class T, int Lanes>
struct Plain : PlainLanes<T, Lanes> {
  static constexpr std::string_view name = "neon";
  static constexpr int registers = 32;
  static constexpr int main_vectors = 4;
};

/// Four lanes of f32, or the two that one vector of f64 converts to.
template <int Lanes>
struct Floats : Plain<float, Lanes> {
  using Vector = VectorOf<float, Lanes>;
  using Bits = VectorOf<std::uint32_t, Lanes>;

  static Vector load_f16(const std::byte* at) {
    return first<Vector>(vcvt_f32_f16(vreinterpret_f16_u16(load_halves(at))));
  }
  static void store_f16(std::byte* at, Vector values) {
    store_narrow<2>(at, vcvt_f16_f32(float32x4_t(whole(values))));
  }
  static Bits load_u16(const std::byte* at) { return first<Bits>(vmovl_u16(load_halves(at))); }
  static void store_u16(std::byte* at, Bits bits) { store_narrow<2>(at, vmovn_u32(whole(bits))); }
  static void store_u8(std::byte* at, Bits bits) {
    const uint16x4_t halves = vmovn_u32(whole(bits));
    store_narrow<1>(at, vmovn_u16(vcombine_u16(halves, halves)));
  }

 private:
  using Word = std::conditional_t<Lanes == 4, std::uint64_t, std::uint32_t>;

  static uint16x4_t load_halves(const std::byte* at) { return vcreate_u16(read<Word>(at)); }
  template <class Result>
  static Result first(auto all) {
    return read<Result>(reinterpret_cast<const std::byte*>(&all));
  }
  static uint32x4_t whole(auto some) {
    return __builtin_shufflevector(Bits(some), Bits(some), 0, 1, 2, 3);
  }
  template <std::size_t Bytes>
  static void store_narrow(std::byte* at, auto codes) {
    std::memcpy(at, &codes, Lanes * Bytes);
  }
};

/// The operations on bytes and 16-bit halves that narrow formats need.
struct Integers {
  using Bytes = VectorOf<std::uint8_t, 16>;

  static Bytes table(const ByteTable& entries) { return __builtin_bit_cast(Bytes, entries); }
  static Bytes lookup(Bytes entries, Bytes index) { return vqtbl1q_u8(entries, index & 0x8FU); }
  static Bytes add_saturated(Bytes a, Bytes b) { return vqaddq_u8(a, b); }
  static Bytes zero_unless(Bytes a, Bytes b) { return a & Bytes(vtstq_u8(b, b)); }
  static bool any(Bytes mask) { return vmaxvq_u32(uint32x4_t(mask)) != 0; }
  static uint32x4_t multiply_pairs(Bytes u, Bytes s) {
    const auto even = uint16x8_t(vshrq_n_s16(vshlq_n_s16(int16x8_t(s), 8), 8));
    const auto odd = uint16x8_t(vshrq_n_s16(int16x8_t(s), 8));
    return uint32x4_t(((uint16x8_t(u) & 0xFFU) * even) + ((uint16x8_t(u) >> 8U) * odd));
  }
  static uint32x4_t add_halves(uint32x4_t halves) {
    return uint32x4_t(vpaddlq_s16(int16x8_t(halves)));
  }
  static uint32x4_t add_half_products(uint32x4_t sums, uint32x4_t a, uint32x4_t b) {
    const int32x4_t low = vmull_s16(vget_low_s16(int16x8_t(a)), vget_low_s16(int16x8_t(b)));
    return sums + uint32x4_t(vpaddq_s32(low, vmull_high_s16(int16x8_t(a), int16x8_t(b))));
  }
};

struct F32x4 : Floats<4>, Integers {
  using Quad = F32x4;
  using Base = F32x4;

  static Vector fma(Vector a, Vector b, Vector sum) { return vfmaq_f32(sum, a, b); }
  static Vector sqrt(Vector values) { return vsqrtq_f32(values); }

  static void transpose(const Vector (&runs)[4], Vector (&out)[4]) {
    TILEMUL_EACH (k, 4) out[k] = runs[k];
    transpose_square(out);
  }
};

/// Two registers, on their way to being transposed.
struct F64x4 : Plain<double, 4> {
  using Narrow = F32x4;

  static Vector widen(Narrow::Vector values) { return __builtin_convertvector(values, Vector); }
};

struct F64x2 : Plain<double, 2> {
  using Narrow = Floats<2>;
  using Quad = F64x4;
  using Base = F64x2;

  static Vector fma(Vector a, Vector b, Vector sum) { return vfmaq_f64(sum, a, b); }
  static Vector sqrt(Vector values) { return vsqrtq_f64(values); }
  static Vector widen(Narrow::Vector values) { return vcvt_f64_f32(values); }
  static Narrow::Vector narrow(Vector values) { return vcvt_f32_f64(values); }

  static void transpose(const Quad::Vector (&runs)[2], Vector (&out)[4]) {
    TILEMUL_EACH (k, 4) out[k] = Vector{runs[0][k], runs[1][k]};
  }
};

extern const KernelTable words;

}  // namespace tilemul::cpu::neon
