// AVX2's kernels for narrow weights.
#ifdef __x86_64__

#include "cpu/isa/avx2/vectors.hpp"
// This must follow the target pragma.
#include "cpu/kernels/panel_table.hpp"

namespace tilemul::cpu::avx2 {

// Eight integer sums leave eight registers for operands and decoding.
constexpr PanelSet panels = PanelTable<F32x8, PanelShapes{.float_rows = 6,
                                                          .in_place_rows = 4,
                                                          .staged_rows = 4,
                                                          .multiplies_bytes = true}>::set;

}  // namespace tilemul::cpu::avx2

TILEMUL_END_TARGET

#endif
