// The kernels' shapes for 32 registers of 512 bits. The tests' lane models share them.
#pragma once

#include "cpu/kernels/float_table.hpp"
#include "cpu/kernels/word_table.hpp"

namespace tilemul::cpu::avx512 {

// 24 sums leave eight registers for operands and decoding.
inline constexpr Heights undecoded{8, 8, 8, 6, 0, 0, 0, 2};
inline constexpr Heights decoding{6, 0, 0, 6, 0, 0, 0, 1};

// B stored [N, K] is left to AVX2: sixteen of its rows at once would be more than L1 has ways.
template <class F32>
inline constexpr std::array f32_kernels{
    floats<F32, Access::rows, Encoding::f32, undecoded>(),
    floats<F32, Access::rows, Encoding::f16, decoding>(),
    floats<F32, Access::rows, Encoding::bf16, decoding>(),
    floats<F32, Access::pairs, Encoding::bf16, decoding>(),
};

template <class F64>
inline constexpr std::array f64_kernels{floats<F64, Access::rows, Encoding::f64, undecoded>()};

// A panel is one vector, so the main tiles are four panels wide.
template <class Simd>
consteval KernelList word_kernels() {
  constexpr StepShapes shapes{
      .exact = {4, 0, 0, 4}, .scaled = {3, 0, 0, 3}, .decoding = {4, 0, 0, 4}};
  WordKernels<Simd> list;
  list.template add_narrow_floats<Heights{2, 0, 0, 2}>();
  list.template add_halves<shapes>();
  list.template add_nibbles<NibbleStep<Simd>, shapes>();
  return list;
}

// A dot instruction is so quick that a tile of one vector waits for its broadcasts, hence those of
// two and three. One row needs sixteen panels at once to keep memory busy.
inline constexpr Heights dotting{6, 6, 6, 6, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};

// Three rows leave room for their chains, which then stay in registers too.
template <class Simd>
consteval KernelList vnni_kernels() {
  constexpr StepShapes shapes{.exact = dotting, .scaled = {3, 3, 0, 3}, .decoding = {4, 0, 0, 4}};
  WordKernels<Simd> list;
  list.template add_bytes<QuadStep<Simd>, shapes>();
  list.template add_nibbles<QuadStep<Simd>, shapes>();
  return list;
}

template <class Simd>
consteval KernelList bf16_kernels() {
  WordKernels<Simd> list;
  list.template add_bf16<dotting>();
  return list;
}

}  // namespace tilemul::cpu::avx512
