// Two neighbouring codes of 8 or 4 bits, decoded exactly into a pair of f16 or bf16.
#pragma once

#include "cuda/kernels/numbers.cuh"

namespace tilemul::cuda {

template <class Half>
constexpr Word pair_of(float value) {
  return tile::element_of<Half>(value).bits * 0x1'0001U;
}

template <class Half>
__device__ __forceinline__ Word add_pairs(Word x, Word y) {
  constexpr Word ones = pair_of<Half>(1);
  return ptx::fma_pairs<Half>(x, ones, y);
}

/// A small whole number in the last bits of `Base` adds to its value. Signed codes are first moved
/// up by `Offset`, by flipping their top bit.
template <class Half, int Base, int Offset>
__device__ __forceinline__ Word integer_pair(Word spread) {
  constexpr Word flips = pair_of<Half>(Base) | (Offset * 0x1'0001U);
  constexpr Word minus_both = pair_of<Half>(-Base - Offset);
  return add_pairs<Half>(spread ^ flips, minus_both);
}

/// A narrow float's fields, put where f16 has them, are off by the difference of the two biases.
template <int Factor>
__device__ __forceinline__ Word rebiased(Word pair) {
  constexpr Word factors = pair_of<Float16>(Factor);
  return ptx::fma_pairs<Float16>(pair, factors, 0);
}

/// Each nibble of a byte at the bottom of its own half, with other bits above it.
__device__ __forceinline__ Word spread_nibbles(Word codes) { return codes * 0x1001U; }

template <Type Of>
__device__ __forceinline__ Word f16_pair(Word codes) {
  constexpr Word signs = 0x8000'8000;
  if constexpr (Of == Type::i8 || Of == Type::u8) {
    return integer_pair < Float16, 1024,
           Of == Type::i8 ? 128 : 0 > (ptx::pick_bytes(codes, 0, 0x4140));
  } else if constexpr (Of == Type::e2m1) {
    const Word spread = spread_nibbles(codes);
    return rebiased<1 << 14>(((spread << 9U) & 0x0E00'0E00U) | ((spread << 12U) & signs));
  } else if constexpr (Of == Type::hif8) {
    return hif8_tables.as_f16[codes & 0xFFU] | (Word{hif8_tables.as_f16[codes >> 8U]} << 16U);
  } else if constexpr (Of == Type::e5m2) {
    return ptx::pick_bytes(codes, 0, 0x1404);
  } else if constexpr (fragment::has_float8) {
    return ptx::widen_e4m3_pair(static_cast<std::uint16_t>(codes));
  } else {
    const Word high = ptx::pick_bytes(codes, 0, 0x1404);
    const Word magnitudes = high & ~signs;
    // Only the NaN carries into the sign's place, from where it completes an exponent of all ones.
    const Word nans = (magnitudes + 0x0100'0100U) & signs;
    return rebiased<1 << 8>((high & signs) | ((magnitudes | nans) >> 1U));
  }
}

/// `codes` is one byte of a 4-bit type, or two of an 8-bit one.
template <class Half, Type Of>
__device__ __forceinline__ Word decode_pair(Word codes) {
  constexpr bool is_f16 = std::is_same_v<Half, Float16>;
  if constexpr (Of == Type::i4 || Of == Type::u4) {
    return integer_pair < Half, is_f16 ? 1024 : 128,
           Of == Type::i4 ? 8 : 0 > (spread_nibbles(codes) & 0x000F'000FU);
  } else if constexpr (is_f16) {
    return f16_pair<Of>(codes);
  } else {
    const Word pair = f16_pair<Of>(codes);
    return ptx::pack_pair<Half>(ptx::low_half<Float16>(pair), ptx::low_half<Float16>(pair >> 16U));
  }
}

}  // namespace tilemul::cuda
