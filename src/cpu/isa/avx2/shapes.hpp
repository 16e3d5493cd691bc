// The panel kernels' shapes for sixteen registers of 256 bits. The tests' lane models share them.
#pragma once

#include "cpu/kernels/panel_table.hpp"

namespace tilemul::cpu::avx2 {

// Eight integer sums leave eight registers for operands and decoding.
inline constexpr PanelShapes panel_shapes{.float_rows = 6,
                                          .in_place_rows = 4,
                                          .staged_rows = 4,
                                          .wide_rows = 1,
                                          .wide_panels = 2,
                                          .product = Product::bytes};

// A dot product needs no register for its products, and twelve sums to hide its latency.
inline constexpr PanelShapes vnni_shapes{.in_place_rows = 4,
                                         .staged_rows = 6,
                                         .wide_rows = 1,
                                         .wide_panels = 2,
                                         .product = Product::quads};

}  // namespace tilemul::cpu::avx2
