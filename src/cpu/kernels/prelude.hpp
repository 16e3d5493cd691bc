// What an instruction set's file includes before it opens its target pragma.
//
// An inline function that is first seen after the pragma is compiled with the wide instructions,
// and the linker may hand that copy to the rest of the library. So every header that the kernels
// use is included here, and the other headers of this folder hold only templates over the vector
// struct, which is private to its file. The few templates over plain vectors, such as `zip`, are
// always inlined.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numbers>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include "base/branches.hpp"
#include "base/bytes.hpp"
#include "base/few_bytes.hpp"
#include "base/vector.hpp"
#include "cpu/isa/sets.hpp"
#include "cpu/kernels/codecs/byte_tables.hpp"
#include "cpu/kernels/kernel.hpp"
#include "format/hif8.hpp"
#include "format/matrix.hpp"
#include "format/post_op_traits.hpp"
#include "format/scalar.hpp"
#include "format/summation.hpp"
#include "tilemul/target.hpp"

// Arrays of vectors stay in registers only if every loop over them is unrolled early.
#ifndef TILEMUL_UNROLL
#define TILEMUL_UNROLL _Pragma("GCC unroll 16")
#endif
#define TILEMUL_EACH(name, count) \
  TILEMUL_UNROLL                  \
  for (int name = 0, name##_end = (count); name < name##_end; ++name)  // NOLINT(*-parentheses)

// An operand of an asm that may also be memory. A load that is part of its instruction takes half
// the room in the core's queues, so more lines are on their way. Clang would always choose memory.
#ifdef __clang__
#define TILEMUL_OR_MEMORY(registers) registers
#else
#define TILEMUL_OR_MEMORY(registers) registers "m"
#endif

// g++ gives a template's lambdas the target that is open at the end of the file, so it never closes
// one. A later target there adds to the earlier ones.
#define TILEMUL_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define TILEMUL_BEGIN_TARGET(features) \
  TILEMUL_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define TILEMUL_END_TARGET TILEMUL_PRAGMA(clang attribute pop)
#else
#define TILEMUL_BEGIN_TARGET(features) TILEMUL_PRAGMA(GCC target(features))
#define TILEMUL_END_TARGET
#endif

namespace tilemul::cpu {

template <class T, class Byte>
auto* as(Byte* address) {
  return reinterpret_cast<std::conditional_t<std::is_const_v<Byte>, const T, T>*>(address);
}

/// The part of a vector struct that needs no intrinsic, for vectors that need no target.
template <class T, int Lanes>
struct PlainLanes {
  using Scalar = T;
  using Vector = VectorOf<T, Lanes>;
  static constexpr int lanes = Lanes;

  static Vector load(const std::byte* at) { return read<Vector>(at); }
  static void store(std::byte* at, Vector values) { std::memcpy(at, &values, sizeof values); }
  static Vector load_first(const std::byte* at, Index count) {
    Vector values = {};
    TILEMUL_EACH (lane, Lanes) {
      if (lane < count) values[lane] = read<T>(at + (lane * sizeof(T)));
    }
    return values;
  }
  static void store_first(std::byte* at, Vector values, Index count) {
    TILEMUL_EACH (lane, Lanes) {
      const T value = values[lane];
      if (lane < count) std::memcpy(at + (lane * sizeof(T)), &value, sizeof value);
    }
  }
  // No arithmetic, since integers pass through here too, and may look like a signalling NaN.
  static Vector splat(T value) {
    if constexpr (Lanes == 2) return Vector{value, value};
    if constexpr (Lanes == 4) return Vector{value, value, value, value};
  }
  static Vector broadcast(const std::byte* at) { return splat(read<T>(at)); }
};

/// Whether an FMA can broadcast one operand from memory itself: `fma_from(a, b, sum)`.
template <class Simd>
concept FusesBroadcasts = requires { &Simd::fma_from; };

/// Whether it can broadcast by a shuffle of four elements: `one_of_four(run, which)`.
template <class Simd>
concept ShufflesRuns = requires { &Simd::one_of_four; };

/// Whether a vector is four runs of four: `with_quad<quarter>(quads, at)` and `repeated_quad`.
template <class Simd>
concept HoldsQuads = requires { &Simd::repeated_quad; };

/// Whether `load_first` is one instruction.
template <class Simd>
concept MasksLanes = Simd::masks_lanes;

/// Whether its FMA takes so many instructions that unrolling would only add code.
template <class Simd>
concept EmulatesFma = Simd::emulates_fma;

/// Whether its tallest tiles gain from prefetching B into L1.
template <class Simd>
concept PrefetchesB = Simd::prefetches_b;

/// Whether it can load and store any number of a vector's first bytes.
template <class Simd>
concept MasksBytes = requires { &Simd::load_bytes; };

/// Whether it can write a whole cache line past the caches: `stream(at, values)`. Other threads may
/// only count on those after `finish_streaming()`.
template <class Simd>
concept StreamsLines = requires { &Simd::finish_streaming; };

/// Whether it can also transpose runs of half a vector, which takes half as many loads.
template <class Simd>
concept TransposesHalves = requires { typename Simd::Half; };

/// Hides where an address or offset came from. Otherwise the compiler works out every address of
/// an unrolled loop beforehand, runs out of registers, and reloads them all from the stack.
template <class Word>
[[gnu::always_inline]] inline Word opaque(Word word) {
  asm("" : "+r"(word));
  return word;
}

/// The vectors across one packed panel.
template <class Simd>
inline constexpr int panel_vectors = panel_width / Simd::lanes;

/// `decode_transposed` gives at least this many consecutive k.
inline constexpr int transpose_depth = 4;

}  // namespace tilemul::cpu
