// One vector decoder and encoder per wide format, written once for every instruction set.
//
// A vector struct supplies `Scalar`, `Vector`, `lanes`, `load` and `store`. One of f32 also has
// `Bits` and narrow loads and stores; one of f64 names the f32 struct of as many lanes as `Narrow`.
#pragma once

#include "cpu/kernels/codecs/narrow_encoders.hpp"

namespace tilemul::cpu {

template <class Simd>
concept SinglePrecision = std::is_same_v<typename Simd::Scalar, float>;

/// Converts between memory and a vector of f32. A narrow format is decoded by `decode_words`.
template <Encoding Of>
struct Codec {
  static constexpr Index bytes = 1;
  template <class Simd>
  static void store(std::byte* target, typename Simd::Vector values) {
    Simd::store_u8(target, NarrowEncoder<Simd, static_cast<Type>(Of)>::encode(values));
  }
};

template <>
struct Codec<Encoding::f32> {
  static constexpr Index bytes = 4;
  template <class Simd>
  static auto load(const std::byte* source) {
    return Simd::load(source);
  }
  template <class Simd>
  static void store(std::byte* target, typename Simd::Vector values) {
    Simd::store(target, values);
  }
};

template <>
struct Codec<Encoding::f64> {
  static constexpr Index bytes = 8;
  template <class Simd>
  static auto load(const std::byte* source) {
    VectorOf<double, Simd::lanes> wide;
    std::memcpy(&wide, source, sizeof wide);
    return __builtin_convertvector(wide, typename Simd::Vector);
  }
  template <class Simd>
  static void store(std::byte* target, typename Simd::Vector values) {
    const auto wide = __builtin_convertvector(values, VectorOf<double, Simd::lanes>);
    std::memcpy(target, &wide, sizeof wide);
  }
};

template <>
struct Codec<Encoding::f16> {
  static constexpr Index bytes = 2;
  template <class Simd>
  static auto load(const std::byte* source) {
    return Simd::load_f16(source);
  }
  template <class Simd>
  static void store(std::byte* target, typename Simd::Vector values) {
    Simd::store_f16(target, values);
  }
};

template <class Simd>
auto bits_of_lanes(typename Simd::Vector values) {
  return __builtin_bit_cast(typename Simd::Bits, values);
}

template <class Simd>
auto lanes_of_bits(typename Simd::Bits bits) {
  return __builtin_bit_cast(typename Simd::Vector, bits);
}

template <class Simd>
auto is_nan(typename Simd::Vector values) {
  return values != values;  // NOLINT(misc-redundant-expression)
}

template <>
struct Codec<Encoding::bf16> {
  static constexpr Index bytes = 2;
  template <class Simd>
  static auto load(const std::byte* source) {
    return lanes_of_bits<Simd>(Simd::load_u16(source) << 16U);
  }
  template <class Simd>
  static void store(std::byte* target, typename Simd::Vector values) {
    const auto bits = bits_of_lanes<Simd>(values);
    const auto nearest_even = bits + 0x7FFFU + ((bits >> 16U) & 1U);
    const auto quiet = bits | 0x0040'0000U;
    Simd::store_u16(target, (is_nan<Simd>(values) ? quiet : nearest_even) >> 16U);
  }
};

template <>
struct Codec<Encoding::bits16> {
  static constexpr Index bytes = 2;
  template <class Simd>
  static auto load(const std::byte* source) {
    return lanes_of_bits<Simd>(Simd::load_u16(source));
  }
  template <class Simd>
  static void store(std::byte* target, typename Simd::Vector values) {
    Simd::store_u16(target, bits_of_lanes<Simd>(values));
  }
};

/// Unlike the others, this one also converts straight to and from f64, which holds every i32.
template <>
struct Codec<Encoding::i32> {
  static constexpr Index bytes = 4;
  template <class Simd>
  static auto load(const std::byte* source) {
    VectorOf<std::int32_t, Simd::lanes> whole;
    std::memcpy(&whole, source, sizeof whole);
    return __builtin_convertvector(whole, typename Simd::Vector);
  }
  template <class Simd>
  static void store(std::byte* target, typename Simd::Vector values) {
    using Math = Elementary<Simd>;
    using Whole = VectorOf<std::int32_t, Simd::lanes>;
    const auto number = Math::round(is_nan<Simd>(values) ? typename Simd::Vector{} : values);
    const auto too_high = number >= Math::constant(0x1p31);
    const auto safe =
        too_high ? Math::constant(0) : Math::at_least(number, Math::constant(-0x1p31));
    const Whole whole = __builtin_convertvector(safe, Whole) |
                        (__builtin_convertvector(too_high, Whole) & 0x7FFF'FFFF);
    std::memcpy(target, &whole, sizeof whole);
  }
};

template <>
struct Codec<Encoding::tf32> {
  static constexpr Index bytes = 4;
  template <class Simd>
  static auto load(const std::byte* source) {
    const auto values = Simd::load(source);
    const auto rounded = (bits_of_lanes<Simd>(values) + tf32_half_unit) & ~tf32_dropped_bits;
    // The mask is all ones, itself a NaN, where rounding could have turned one into a number.
    return lanes_of_bits<Simd>(rounded |
                               __builtin_bit_cast(typename Simd::Bits, is_nan<Simd>(values)));
  }
};

template <>
struct Codec<Encoding::bf16_even> {
  static constexpr Index bytes = 4;
  template <class Simd>
  static auto from_pairs(typename Simd::Vector pairs) {
    return lanes_of_bits<Simd>(bits_of_lanes<Simd>(pairs) << 16U);
  }
  template <class Simd>
  static auto load(const std::byte* source) {
    return from_pairs<Simd>(Simd::load(source));
  }
};

template <>
struct Codec<Encoding::bf16_odd> {
  static constexpr Index bytes = 4;
  template <class Simd>
  static auto from_pairs(typename Simd::Vector pairs) {
    return lanes_of_bits<Simd>(bits_of_lanes<Simd>(pairs) & 0xFFFF'0000U);
  }
  template <class Simd>
  static auto load(const std::byte* source) {
    return from_pairs<Simd>(Simd::load(source));
  }
};

template <class Simd>
inline constexpr Encoding native_encoding = SinglePrecision<Simd> ? Encoding::f32 : Encoding::f64;

/// One vector of consecutive elements, in the accumulator's type.
template <class Simd, Encoding From>
typename Simd::Vector decode_vector(const std::byte* source) {
  if constexpr (From == native_encoding<Simd>) {
    return Simd::load(source);
  } else if constexpr (SinglePrecision<Simd> || From == Encoding::i32) {
    return Codec<From>::template load<Simd>(source);
  } else {
    return Simd::widen(Codec<From>::template load<typename Simd::Narrow>(source));
  }
}

/// The first `count` lanes from elements `stride` apart, and zeros. Reads nothing else.
template <class Simd, Encoding From>
typename Simd::Vector decode_lanes(const std::byte* source, Index stride, Index count) {
  constexpr Index bytes = Codec<From>::bytes;
  if constexpr (From == native_encoding<Simd>) {
    if (stride == bytes) return Simd::load_first(source, count);
  }
  using Word = std::conditional_t<bytes == 2, std::uint16_t,
                                  std::conditional_t<bytes == 4, std::uint32_t, std::uint64_t>>;
  using Words = VectorOf<Word, Simd::lanes>;
  const auto decoded = [](const auto& loaded) {
    return decode_vector<Simd, From>(reinterpret_cast<const std::byte*>(&loaded));
  };
  if constexpr (MasksBytes<Simd> && sizeof(Words) <= sizeof(typename Simd::Vector)) {
    if (stride == bytes) return decoded(Simd::load_bytes(source, count * bytes));
  } else if constexpr (sizeof(Words) <= 16) {
    if (stride == bytes) return decoded(load_few(source, count * bytes));
  }
  // In registers: a vector that is loaded from smaller stores has to wait until they retire.
  Words gathered = {};
  TILEMUL_UNROLL
  for (int lane = 0; lane < Simd::lanes; ++lane) {
    if (lane == count) break;
    gathered[lane] = read<Word>(source + (lane * stride));
  }
  return decoded(gathered);
}

/// f64 to f32, rounding towards zero and setting the last bit if anything was lost. A second
/// rounding, to a narrower type, then gives what a single one would.
template <class Simd>
auto narrow_to_odd(typename Simd::Vector values) {
  using Narrow = typename Simd::Narrow;
  using Bits = typename Narrow::Bits;
  const auto nearest = Simd::narrow(values);
  const auto back = Simd::widen(nearest);
  const auto rounded_away = values < 0 ? back < values : back > values;
  const Bits toward_zero =
      bits_of_lanes<Narrow>(nearest) + __builtin_convertvector(rounded_away, Bits);
  return lanes_of_bits<Narrow>(toward_zero | (__builtin_convertvector(back != values, Bits) & 1U));
}

/// Rounds once and writes one vector of consecutive elements.
template <class Simd, Encoding To>
void encode_vector(std::byte* target, typename Simd::Vector values) {
  if constexpr (To == native_encoding<Simd>) {
    Simd::store(target, values);
  } else if constexpr (SinglePrecision<Simd> || To == Encoding::i32) {
    Codec<To>::template store<Simd>(target, values);
  } else if constexpr (To == Encoding::f32) {
    Simd::Narrow::store(target, Simd::narrow(values));
  } else {
    Codec<To>::template store<typename Simd::Narrow>(target, narrow_to_odd<Simd>(values));
  }
}

/// Reads `transpose_depth` consecutive elements from each of `lanes` runs, so that vector d holds
/// element d of every run.
template <class Simd, Encoding From>
[[gnu::always_inline]] inline void decode_transposed(
    const std::byte* source, const Index (&runs)[Simd::lanes],
    typename Simd::Vector (&vectors)[transpose_depth]) {
  typename Simd::Quad::Vector quads[Simd::lanes];
  TILEMUL_UNROLL
  for (int run = 0; run < Simd::lanes; ++run) {
    quads[run] = decode_vector<typename Simd::Quad, From>(source + runs[run]);
  }
  Simd::transpose(quads, vectors);
}

/// Offsets of `lanes` runs `stride` apart, of which `count` exist; the rest repeat the last one.
template <class Simd>
[[gnu::always_inline]] inline void place_runs(Index (&runs)[Simd::lanes], Index stride,
                                              Index count) {
  TILEMUL_UNROLL
  for (Index run = 0; run < Simd::lanes; ++run) runs[run] = std::min(run, count - 1) * stride;
}

}  // namespace tilemul::cpu
