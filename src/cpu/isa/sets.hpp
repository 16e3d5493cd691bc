// The constant tables that the instruction sets export. A `PanelSet` adds to the `Isa` above it.
#pragma once

#include "cpu/kernels/kernel.hpp"

namespace tilemul::cpu {

extern const Isa generic_isa;

#ifdef __x86_64__
extern const Isa avx2_isa;
extern const PanelSet avx_vnni_panels;

extern const Isa avx512_isa;
extern const PanelSet avx512_vnni_panels;
extern const PanelSet avx512_bf16_panels;
extern const PanelSet amx_panels;
#endif

#ifdef __aarch64__
extern const Isa neon_isa;
extern const PanelSet dotprod_panels;
extern const PanelSet i8mm_panels;
#endif

}  // namespace tilemul::cpu
