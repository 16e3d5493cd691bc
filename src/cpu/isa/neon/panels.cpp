// NEON's kernels for narrow weights.
#ifdef __aarch64__

#include "cpu/isa/neon/vectors.hpp"

#include "cpu/kernels/panel_table.hpp"

namespace tilemul::cpu::neon {

// A panel is four vectors, which is wide enough for one row too.
constexpr PanelSet panels =
    PanelTable<F32x4, PanelShapes{.float_rows = 6, .in_place_rows = 4, .staged_rows = 4}>::set();

}  // namespace tilemul::cpu::neon

#endif
