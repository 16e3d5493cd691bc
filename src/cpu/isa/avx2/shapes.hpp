// The kernels that read words, for sixteen registers of 256 bits. The tests' lane models share
// them.
#pragma once

#include "cpu/kernels/word_table.hpp"

namespace tilemul::cpu::avx2 {

// Eight sums leave eight registers for operands and decoding.
inline constexpr Heights decoding{4, 4, 0, 1};

template <class Simd>
consteval KernelList word_kernels() {
  constexpr StepShapes shapes{.exact = {4, 4}, .scaled = {4, 4}, .decoding = decoding};
  WordKernels<Simd> list;
  list.template add_narrow_floats<Heights{1, 2, 0, 1}>();
  list.template add_halves<shapes>();
  list.template add_nibbles<NibbleStep<Simd>, StepShapes{{4, 5}, {4, 5}, decoding}>();
  return list;
}

// A dot product needs no register for its products, and twelve sums to hide its latency.
template <class Simd>
consteval KernelList vnni_kernels() {
  constexpr StepShapes shapes{
      .exact = {4, 6, 0, 2, 0, 0, 0, 1}, .scaled = {4, 6}, .decoding = decoding};
  WordKernels<Simd> list;
  list.template add_bytes<QuadStep<Simd>, shapes>();
  list.template add_nibbles<QuadStep<Simd>, shapes>();
  return list;
}

}  // namespace tilemul::cpu::avx2
