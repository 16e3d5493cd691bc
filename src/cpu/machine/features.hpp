// What the CPU and the operating system say about this machine.
#pragma once

#include <cstdint>
#include <string>

#include "base/arithmetic.hpp"

namespace tilemul::cpu {

/// Bytes of data cache.
struct Caches {
  Index l1;
  Index l2;
  Index l3;
};

struct CpuFeatures {
  /// What an x86 CPU reports, and which registers the operating system saves for it.
  std::uint32_t leaf1_ecx = 0;
  std::uint32_t leaf7_ebx = 0;
  std::uint64_t xcr0 = 0;
  std::uint32_t leaf7_ecx = 0;
  std::uint32_t leaf7_edx = 0;
  std::uint32_t leaf7_1_eax = 0;
  bool is_amd = false;
  /// Asks the operating system for AMX's registers. That enlarges every signal frame of the
  /// process, so it is called only when AMX is about to be chosen.
  bool (*request_tiles)() = nullptr;

  /// Arm.
  bool dotprod = false;
  bool i8mm = false;
};

CpuFeatures detect_features();
/// Zero for a size that the system does not give.
Caches detect_caches();
std::string cpu_name();

}  // namespace tilemul::cpu
