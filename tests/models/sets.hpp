// The wide x86 instruction sets, built from the real kernels and shapes on models of their vectors.
#pragma once

#include "cpu/kernels/kernel.hpp"

namespace tilemul::test::model {

extern const cpu::Isa avx512;
extern const cpu::KernelTable avx512_words;
extern const cpu::KernelTable avx_vnni_words;
extern const cpu::KernelTable avx512_vnni_words;
extern const cpu::KernelTable avx512_bf16_words;
extern const cpu::KernelTable amx_words;

}  // namespace tilemul::test::model
