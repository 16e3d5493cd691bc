// The wide x86 instruction sets, built from the real kernels and shapes on models of their vectors.
#pragma once

#include "cpu/kernels/kernel.hpp"

namespace tilemul::test::model {

extern const cpu::Isa avx512;
extern const cpu::PanelSet avx512_panels;
extern const cpu::PanelSet avx_vnni_panels;
extern const cpu::PanelSet avx512_vnni_panels;
extern const cpu::PanelSet avx512_bf16_panels;
extern const cpu::PanelSet amx_panels;

}  // namespace tilemul::test::model
