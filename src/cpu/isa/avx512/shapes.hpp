// The kernels' shapes for 32 registers of 512 bits. The tests' lane models share them.
#pragma once

#include "cpu/kernels/panel_table.hpp"
#include "cpu/kernels/table.hpp"

namespace tilemul::cpu::avx512 {

// 24 sums leave eight registers for operands and decoding.
inline constexpr Heights undecoded{8, 8, 8, 6, 0, 0, 0, 2};
inline constexpr Heights decoding{6, 0, 0, 6, 0, 0, 0, 1};

// B stored [N, K] is left to AVX2: sixteen of its rows at once would be more than L1 has ways.
template <class F32>
inline constexpr std::array f32_families{
    family<F32, Access::rows, Encoding::f32, undecoded>(),
    family<F32, Access::rows, Encoding::f16, decoding>(),
    family<F32, Access::rows, Encoding::bf16, decoding>(),
    family<F32, Access::pairs, Encoding::bf16, decoding>(),
};

template <class F64>
inline constexpr std::array f64_families{family<F64, Access::rows, Encoding::f64, undecoded>()};

/// Server cores have two pipes of 512 bits. Where there is one, only the use of threads is later.
inline constexpr double fma_rate = 2;

// A panel is one vector, so the main kernels are four panels wide.
inline constexpr PanelShapes panel_shapes{.float_rows = 8,
                                          .in_place_rows = 4,
                                          .staged_rows = 4,
                                          .wide_rows = 4,
                                          .wide_panels = 4,
                                          .product = Product::bytes};
inline constexpr PanelShapes vnni_shapes{.in_place_rows = 4,
                                         .staged_rows = 6,
                                         .wide_rows = 6,
                                         .wide_panels = 4,
                                         .product = Product::quads};

}  // namespace tilemul::cpu::avx512
