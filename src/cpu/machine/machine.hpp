// The choice of instruction set for this CPU.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cpu/kernels/kernel.hpp"
#include "cpu/machine/tuning.hpp"

namespace tilemul::cpu {

/// The compiled instruction sets that can run with these features, slowest first. For the tests.
std::vector<const Isa*> usable_isas(const CpuFeatures& features);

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
