// The kernels that read words, for sixteen registers of 256 bits. The tests' lane models share
// them.
#pragma once

#include "cpu/kernels/word_table.hpp"

namespace tilemul::cpu::avx2 {

// Eight sums leave eight registers for operands and decoding. One vector only serves the last
// columns.
inline constexpr Heights decoding{2, 4, 0, 1};

inline constexpr WordShapes word_shapes{.narrow_floats = {1, 2, 0, 1},
                                        .halves = {{4, 4}, {4, 4}, decoding},
                                        .nibbles = {{4, 5}, {4, 5}, decoding},
                                        .byte_runs = {2},
                                        .split_rows = 4};

// A dot product needs no register for its products, and twelve sums to hide its latency.
inline constexpr WordShapes vnni_shapes{.dots = {{4, 6, 0, 2, 0, 0, 0, 1}, {4, 6}, decoding},
                                        .byte_runs = {2}};

}  // namespace tilemul::cpu::avx2
