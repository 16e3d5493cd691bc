// One vector decoder and encoder per wide format, written once for every instruction set.
//
// A vector struct supplies `Scalar`, `Vector`, `lanes`, `load` and `store`. One of f32 also has
// `Bits` and narrow loads and stores; one of f64 names the f32 struct of as many lanes as `Narrow`.
#pragma once

#include "cpu/kernels/codecs/narrow_encoders.hpp"

namespace tilemul::cpu {

template <class Simd>
concept SinglePrecision = std::is_same_v<typename Simd::Scalar, float>;

template <class Simd>
inline constexpr Encoding native_encoding = SinglePrecision<Simd> ? Encoding::f32 : Encoding::f64;

/// An `Exact` vector holds the bits of i32.
template <bool Exact, class Vector>
[[gnu::always_inline]] inline Vector sum_of(Vector a, Vector b) {
  using Bits = VectorOf<std::uint32_t, sizeof(Vector) / 4>;
  return Exact ? Vector(Bits(a) + Bits(b)) : a + b;
}

/// The even or the odd members of pairs of bf16.
template <class Simd, Encoding Member>
typename Simd::Vector member_of_pairs(typename Simd::Vector pairs) {
  const auto bits = typename Simd::Bits(pairs);
  return typename Simd::Vector(Member == Encoding::bf16_even ? bits << 16U : bits & 0xFFFF'0000U);
}

/// One vector of consecutive elements, in the accumulator's type. Packed words take `decode_words`.
template <class Simd, Encoding From>
typename Simd::Vector decode_vector(const std::byte* source) {
  using Vector = typename Simd::Vector;
  if constexpr (From == native_encoding<Simd>) {
    return Simd::load(source);
  } else if constexpr (From == Encoding::f64 || From == Encoding::i32) {
    VectorOf<std::conditional_t<From == Encoding::f64, double, std::int32_t>, Simd::lanes> stored;
    std::memcpy(&stored, source, sizeof stored);
    return __builtin_convertvector(stored, Vector);
  } else if constexpr (!SinglePrecision<Simd>) {
    return Simd::widen(decode_vector<typename Simd::Narrow, From>(source));
  } else if constexpr (encoded_bytes(From) == 1) {
    using Code = std::conditional_t<From == encoding_of(Type::u8), std::uint8_t, std::int8_t>;
    const auto halves = __builtin_convertvector(read<VectorOf<Code, Simd::lanes>>(source),
                                                VectorOf<std::int16_t, Simd::lanes>);
    return __builtin_convertvector(__builtin_convertvector(halves, VectorOf<int, Simd::lanes>),
                                   Vector);
  } else if constexpr (From == Encoding::f16) {
    return Simd::load_f16(source);
  } else if constexpr (From == Encoding::bf16 || From == Encoding::bits16) {
    return Vector(Simd::load_u16(source) << (From == Encoding::bf16 ? 16U : 0U));
  } else if constexpr (From == Encoding::tf32) {
    using Bits = typename Simd::Bits;
    const Vector values = Simd::load(source);
    // The mask is all ones, itself a NaN, where rounding could have turned one into a number.
    return Vector(((Bits(values) + tf32_half_unit) & ~tf32_dropped_bits) |
                  Bits(Elementary<Simd>::is_nan(values)));
  } else {
    return member_of_pairs<Simd, From>(Simd::load(source));
  }
}

/// The first `count` lanes from elements `stride` apart, and zeros. Reads nothing else.
template <class Simd, Encoding From>
typename Simd::Vector decode_lanes(const std::byte* source, Index stride, Index count) {
  constexpr Index bytes = encoded_bytes(From);
  if constexpr (From == native_encoding<Simd>) {
    if (stride == bytes) return Simd::load_first(source, count);
  }
  using Word =
      std::tuple_element_t<std::bit_width(std::size_t{bytes / 2}),
                           std::tuple<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>>;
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
  TILEMUL_EACH (lane, Simd::lanes) {
    if (lane == count) break;
    gathered[lane] = read<Word>(source + (lane * stride));
  }
  return decoded(gathered);
}

/// Calls `use` with a function that loads `count` bytes, then zeros. It reads nothing beyond them,
/// or further back than `before`.
template <class Simd, int Width>
[[gnu::always_inline]] inline auto with_loader_of_codes(Index count, Index before,
                                                        const auto& use) {
  const auto first_of = [](const auto& loaded) __attribute__((always_inline)) {
    VectorOf<std::uint8_t, Width> codes;
    std::memcpy(&codes, &loaded, Width);
    return codes;
  };
  if constexpr (MasksBytes<Simd>) {
    return use([&](const std::byte* from) { return first_of(Simd::load_bytes(from, count)); });
  } else {
    using Half = VectorOf<std::uint64_t, 2>;
    const auto joined = [](Half low, Half high) __attribute__((always_inline)) {
      return __builtin_bit_cast(VectorOf<std::uint8_t, 32>,
                                __builtin_shufflevector(low, high, 0, 1, 2, 3));
    };
    if constexpr (sizeof(typename Simd::Vector) == 32) {
      // Each half is read from further back, and shifted down.
      const Index back = std::max<Index>(16 - count, 0);
      const auto shifts =
          joined(read<Half>(&shifts_down[back]), read<Half>(&shifts_down[32 - count]));
      if (usually(before >= back)) {
        return use([&](const std::byte* from) {
          const auto halves = joined(read<Half>(from - back), read<Half>(from + count - 16));
          return first_of(Simd::lookup(halves, shifts));
        });
      }
    }
    return use([&](const std::byte* from) {
      return first_of(joined(load_few(from, std::min<Index>(count, 16)), Half{}));
    });
  }
}

template <class Simd, int Width>
VectorOf<std::uint8_t, Width> load_codes(const std::byte* from, Index count, Index before = 0) {
  return with_loader_of_codes<Simd, Width>(count, before,
                                           [&](const auto& load) { return load(from); });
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
  const Bits toward_zero = Bits(nearest) + __builtin_convertvector(rounded_away, Bits);
  return
      typename Narrow::Vector(toward_zero | (__builtin_convertvector(back != values, Bits) & 1U));
}

/// Rounds once and writes one vector of consecutive elements.
template <class Simd, Encoding To>
void encode_vector(std::byte* target, typename Simd::Vector values) {
  using Math = Elementary<Simd>;
  if constexpr (To == native_encoding<Simd>) {
    Simd::store(target, values);
  } else if constexpr (To == Encoding::i32) {
    using Whole = VectorOf<std::int32_t, Simd::lanes>;
    const auto number = Math::round(Math::is_nan(values) ? typename Simd::Vector{} : values);
    const auto too_high = number >= Math::constant(0x1p31);
    const auto safe =
        too_high ? Math::constant(0) : Math::at_least(number, Math::constant(-0x1p31));
    const Whole whole = __builtin_convertvector(safe, Whole) |
                        (__builtin_convertvector(too_high, Whole) & 0x7FFF'FFFF);
    std::memcpy(target, &whole, sizeof whole);
  } else if constexpr (!SinglePrecision<Simd>) {
    encode_vector<typename Simd::Narrow, To>(
        target, To == Encoding::f32 ? Simd::narrow(values) : narrow_to_odd<Simd>(values));
  } else if constexpr (To == Encoding::f64) {
    const auto wide = __builtin_convertvector(values, VectorOf<double, Simd::lanes>);
    std::memcpy(target, &wide, sizeof wide);
  } else if constexpr (To == Encoding::f16) {
    Simd::store_f16(target, values);
  } else if constexpr (To == Encoding::bf16 || To == Encoding::bits16) {
    const auto bits = typename Simd::Bits(values);
    const auto nearest_even = bits + 0x7FFFU + ((bits >> 16U) & 1U);
    const auto rounded = (Math::is_nan(values) ? bits | 0x0040'0000U : nearest_even) >> 16U;
    Simd::store_u16(target, To == Encoding::bf16 ? rounded : bits);
  } else {
    Simd::store_u8(target, NarrowEncoder<Simd, static_cast<Type>(To)>::encode(values));
  }
}

/// The most elements of each run that a set transposes at once.
template <class Simd>
inline constexpr int deepest_transpose = TransposesHalves<Simd> ? Simd::lanes / 2 : transpose_depth;

/// Pairs of bf16 move as 32-bit words, which halves the shuffles.
template <class Simd, Encoding From>
inline constexpr int widest_run =  // NOLINTNEXTLINE(*-cast)
    deepest_transpose<Simd> * (SinglePrecision<Simd> && From == Encoding::bf16 ? 2 : 1);

/// Reads `Depth` consecutive elements from each of `lanes` runs, so that vector d holds element d
/// of every run.
template <class Simd, Encoding From, int Depth>
[[gnu::always_inline]] inline void decode_transposed(const std::byte* source,
                                                     const Index (&runs)[Simd::lanes],
                                                     typename Simd::Vector (&vectors)[Depth]) {
  const auto transpose = [&]<class Part>() __attribute__((always_inline)) {
    typename Part::Vector parts[Simd::lanes];
    TILEMUL_EACH (run, Simd::lanes) parts[run] = decode_vector<Part, From>(source + runs[run]);
    Simd::transpose(parts, vectors);
  };
  if constexpr (Depth == transpose_depth) {
    transpose.template operator()<typename Simd::Quad>();
  } else if constexpr (Depth > deepest_transpose<Simd>) {
    typename Simd::Vector pairs[Depth / 2];
    decode_transposed<Simd, Encoding::f32>(source, runs, pairs);
    TILEMUL_EACH (pair, Depth / 2) {
      vectors[2 * pair] = member_of_pairs<Simd, Encoding::bf16_even>(pairs[pair]);
      vectors[(2 * pair) + 1] = member_of_pairs<Simd, Encoding::bf16_odd>(pairs[pair]);
    }
  } else {
    transpose.template operator()<typename Simd::Half>();
  }
}

/// Joins all the lanes of a vector of whole numbers, in any order.
template <class Simd, class Lanes, class Join>
auto join_lanes(Lanes lanes, const Join& join) {
  using Lane = std::remove_cvref_t<decltype(lanes[0])>;
  VectorOf<Lane, 4> quads[Simd::lanes / 4];
  std::memcpy(quads, &lanes, sizeof lanes);
  auto all = quads[0];
  TILEMUL_UNROLL
  for (int quad = 1; quad < Simd::lanes / 4; ++quad) all = join(all, quads[quad]);
  all = join(all, __builtin_shufflevector(all, all, 2, 3, 0, 1));
  return Lane{join(all, __builtin_shufflevector(all, all, 1, 0, 3, 2))[0]};
}

/// Offsets of `lanes` runs `stride` apart, of which `count` exist; the rest repeat the last one.
template <class Simd>
[[gnu::always_inline]] inline void place_runs(Index (&runs)[Simd::lanes], Index stride,
                                              Index count) {
  TILEMUL_EACH (run, Simd::lanes) runs[run] = std::min<Index>(run, count - 1) * stride;
}

}  // namespace tilemul::cpu
