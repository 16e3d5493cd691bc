// The instruction set and caches of this CPU.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cpu/kernel.hpp"

namespace tilemul::cpu {

/// Bytes of data cache per core.
struct Caches {
  Index l1;
  Index l2;
};

/// What an x86 CPU reports, and which registers the operating system saves for it.
struct CpuFeatures {
  std::uint32_t leaf1_ecx = 0;
  std::uint32_t leaf7_ebx = 0;
  std::uint64_t xcr0 = 0;
};

CpuFeatures detect_features();

/// The compiled instruction sets that can run with these features, slowest first.
std::vector<const Isa*> usable_isas(const CpuFeatures& features);

struct Machine {
  const Isa* isa;
  std::string isa_reason;
  Caches caches;
};

/// The fastest usable set that is no higher than `cap`, a value of `TILEMUL_MAX_ISA` or empty.
Machine choose_machine(const CpuFeatures& features, std::string_view cap);

/// This process's choice, made once.
const Machine& machine();

std::string cpu_name();

/// Such as "avx2 f32 pairs bf16": instruction set, accumulator, access and encoding of B.
std::string kernel_name(const Isa& isa, const KernelSet& set, const Family& family);
/// Such as "avx2 i16 panels i8": instruction set, form of A, way of reading and type of B.
std::string kernel_name(const Isa& isa, const PanelFamily& family);

}  // namespace tilemul::cpu
