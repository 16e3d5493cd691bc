// Decoding and encoding one element of any type.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "format/hif8.hpp"
#include "tilemul/tile/fragments.hpp"

namespace tilemul::cuda {

namespace fragment = tile::fragment;
namespace ptx = tile::ptx;
using ptx::Word;
using tile::bits_as;

struct Hif8Tables {
  /// By code.
  std::uint16_t as_f16[256];
  /// The magnitudes' codes in order of value, and the least number that rounds to each.
  std::uint8_t sorted[128];
  float thresholds[128];
};

consteval Hif8Tables make_hif8_tables() {
  Hif8Tables tables{};
  for (Word code = 0; code < 128; ++code) {
    const auto value = static_cast<float>(hif8::magnitude_of(code));
    const Word half = code == hif8::infinity_code ? 0x7C00 : tile::element_of<Float16>(value).bits;
    tables.as_f16[code] = static_cast<std::uint16_t>(half);
    tables.as_f16[code + 128] = static_cast<std::uint16_t>(code == 0 ? 0x7FFF : half | 0x8000U);
    int rank = 0;
    for (Word other = 0; other < 128; ++other) rank += hif8::magnitude_of(other) < value ? 1 : 0;
    tables.sorted[rank] = static_cast<std::uint8_t>(code);
  }
  for (int rank = 1; rank < 128; ++rank) {
    tables.thresholds[rank] = static_cast<float>(
        (hif8::magnitude_of(tables.sorted[rank - 1]) + hif8::magnitude_of(tables.sorted[rank])) /
        2);
  }
  return tables;
}

__device__ constexpr Hif8Tables hif8_tables = make_hif8_tables();

/// The value of a code of any type but f64. Only an i32 is rounded. Bits above the code are
/// ignored.
__device__ __forceinline__ float decode(Type type, Word code) {
  switch (type) {
    case Type::f16:
      return ptx::low_half<Float16>(code);
    case Type::bf16:
      return ptx::low_half<BFloat16>(code);
    case Type::e4m3:
      return tile::FormatOf<tile::E4m3>::decode(code & 0xFFU);
    case Type::e5m2:
      return ptx::low_half<Float16>(code << 8U);
    case Type::hif8:
      return ptx::low_half<Float16>(hif8_tables.as_f16[code & 0xFFU]);
    case Type::e2m1:
      return ptx::low_half<Float16>(((code & 7U) << 9U) | ((code & 8U) << 12U)) * 0x1p14F;
    case Type::e8m0: {
      // The least is a subnormal and the greatest a NaN: both have the first bit of the fraction.
      const Word exponent = code & 0xFFU;
      return bits_as<float>((exponent << 23U) |
                            (exponent == 0 || exponent == 0xFF ? 1U << 22U : 0));
    }
    case Type::i32:
      return static_cast<float>(static_cast<std::int32_t>(code));
    case Type::i8:
      return static_cast<std::int8_t>(code);
    case Type::u8:
      return static_cast<std::uint8_t>(code);
    case Type::i4:
      return static_cast<float>(static_cast<std::int32_t>(code << 28U) >> 28);
    case Type::u4:
      return static_cast<float>(code & 0xFU);
    default:
      return bits_as<float>(code);
  }
}

/// To nearest even, and saturated. NaN gives zero.
template <class Whole, class Float>
__device__ __forceinline__ Word encode_integer(Float value) {
  using Limits = std::numeric_limits<Whole>;
  if (value >= static_cast<Float>(Limits::max())) return Limits::max();
  const Float at_least = std::fmax(value, static_cast<Float>(Limits::min()));
  return std::isnan(value) ? 0 : static_cast<Word>(static_cast<std::int32_t>(std::rint(at_least)));
}

inline __device__ __noinline__ Word encode_float8(Type type, float value, bool saturate) {
  if (type == Type::e4m3) return tile::FormatOf<tile::E4m3>::encode(value, saturate);
  if (type == Type::e5m2) return tile::FormatOf<tile::E5m2>::encode(value, saturate);
  if (std::isnan(value)) return hif8::nan_code;
  int rank = 0;
  for (int step = 64; step > 0; step /= 2) {
    if (std::fabs(value) >= hif8_tables.thresholds[rank + step]) rank += step;
  }
  if (saturate && rank == 127) --rank;
  return hif8_tables.sorted[rank] | (value < 0 && rank > 0 ? 0x80U : 0);
}

/// A float that any narrower type rounds as it would round `value` itself.
__device__ __forceinline__ float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return nearest;
  const Word toward_zero = bits_as<Word>(nearest) - (std::fabs(nearest) > std::fabs(value) ? 1 : 0);
  return bits_as<float>(toward_zero | 1U);
}

}  // namespace tilemul::cuda
