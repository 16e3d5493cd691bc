// The constant tables that the instruction sets export. A `KernelTable` adds to the `Isa` above it.
#pragma once

#include "cpu/kernels/kernel.hpp"

namespace tilemul::cpu {

extern const Isa generic_isa;

#ifdef __x86_64__
extern const Isa avx2_isa;
extern const KernelTable avx_vnni_words;

extern const Isa avx512_isa;
extern const KernelTable avx512_vnni_words;
extern const KernelTable avx512_bf16_words;
extern const KernelTable amx_words;
#endif

#ifdef __aarch64__
extern const Isa neon_isa;
extern const KernelTable dotprod_words;
extern const KernelTable i8mm_words;
#endif

}  // namespace tilemul::cpu
