// The choice of instruction set for this CPU.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "cpu/kernels/kernel.hpp"
#include "cpu/machine/tuning.hpp"

namespace tilemul::cpu {

/// The names that `TILEMUL_MAX_ISA` takes, lowest first. A cap may name another architecture's set.
inline constexpr std::array<std::string_view, 10> isa_ladder{
    "generic",  "neon",   "dotprod",     "i8mm",        "avx2",
    "avx_vnni", "avx512", "avx512_vnni", "avx512_bf16", "amx"};

struct Machine {
  const Isa* isa;
  std::string isa_reason;
  Tuning tuning;
};

/// The fastest usable set that is no higher than `cap`, a value of `TILEMUL_MAX_ISA` or empty.
Machine choose_machine(const CpuFeatures& features, std::string_view cap);

/// This process's choice, made once.
const Machine& machine();

/// Such as "avx2 f32 pairs bf16": instruction set, format of A, way of reading B, and its type.
std::string kernel_name(const KernelSet& set, const Kernel& kernel);

}  // namespace tilemul::cpu
