// The constant tables of all architectures' sets. A `KernelTable` adds to the `Isa` above it.
#pragma once

#include "cpu/kernels/kernel.hpp"

namespace tilemul::cpu {

extern const Isa generic_isa;

extern const Isa avx2_isa;
extern const KernelTable avx_vnni_words;

extern const Isa avx512_isa;
extern const KernelTable avx512_vnni_words;
extern const KernelTable avx512_bf16_words;
extern const KernelTable amx_words;

extern const Isa neon_isa;
extern const KernelTable dotprod_words;
extern const KernelTable i8mm_words;

}  // namespace tilemul::cpu
