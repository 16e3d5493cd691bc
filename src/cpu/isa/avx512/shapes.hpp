// The kernels' shapes for 32 registers of 512 bits. The tests' lane models share them.
#pragma once

#include "cpu/kernels/float_table.hpp"
#include "cpu/kernels/word_table.hpp"

namespace tilemul::cpu::avx512 {

// 24 sums leave eight registers for operands and decoding. Over a short K, a tile of two vectors is
// faster with fewer.
inline constexpr FloatShapes float_shapes{.undecoded = {8, 12, 8, 6, 0, 0, 0, 2},
                                          .decoding = {6, 0, 0, 6, 0, 0, 0, 1},
                                          .one_chunk = {8, 10, 8, 6, 0, 0, 0, 2},
                                          .transposing = {6, 3},
                                          .decoding_and_transposing = {4},
                                          .dotting = {4}};
// A B of f64 that is stored [N, K] is left to AVX2.
inline constexpr FloatShapes f64_shapes{.undecoded = {8, 8, 6, 6, 0, 0, 0, 2}};

// A panel is one vector, so the main tiles are four panels wide. Three rows leave room for their
// chains, which then stay in registers too.
inline constexpr StepShapes usual{{4, 0, 0, 4}, {3, 0, 0, 3}, {2, 0, 0, 4}};
inline constexpr WordShapes word_shapes{
    .narrow_floats = {2, 0, 0, 2}, .halves = usual, .nibbles = usual};

// A dot instruction is so quick that a tile of one vector waits for its broadcasts, hence those of
// two, which also take eight rows in one pass. One row may need sixteen panels to keep memory busy.
inline constexpr Heights dotting{8, 8, 6, 6, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
inline constexpr WordShapes vnni_shapes{.dots = {dotting, {3, 3, 0, 3}, usual.decoding},
                                        .byte_runs = {2}};
// bf16's takes six cycles, so a tile of one vector needs all the rows that it can have.
inline constexpr WordShapes bf16_shapes{.bf16 = {12, 8, 8, 6},
                                        .bf16_rows = {6, 0, 0, 6, 0, 0, 0, 2},
                                        .bf16_columns = {4},
                                        .bf16_runs = {2}};

}  // namespace tilemul::cpu::avx512
