// Asks the CPU and the operating system what they support.
#include "cpu/machine/features.hpp"

#include <unistd.h>

#include <array>
#include <cstring>
#include <fstream>

#ifdef __x86_64__
#include <cpuid.h>
#endif
#ifdef __linux__
#include <sys/auxv.h>
#include <sys/syscall.h>
#endif

#include "base/text.hpp"

namespace tilemul::cpu {
namespace {

/// The C library knows the sizes only on x86; Linux lists them elsewhere too. Zero if it does not.
Index listed_cache_bytes(int level) {
  for (int index = 0; index < 4; ++index) {
    const auto word = [&](const char* name) {
      std::string value;
      std::ifstream(text("/sys/devices/system/cpu/cpu0/cache/index", index, "/", name)) >> value;
      return value;
    };
    if (word("level") != text(level) || word("type") == "Instruction") continue;
    return std::strtoll(word("size").c_str(), nullptr, 10) * kibibyte;
  }
  return 0;
}

}  // namespace

Caches detect_caches() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  const Caches said{sysconf(_SC_LEVEL1_DCACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE),
                    sysconf(_SC_LEVEL3_CACHE_SIZE)};
  if (said.l1 > 0 && said.l2 > 0) return said;
#endif
  return {listed_cache_bytes(1), listed_cache_bytes(2), listed_cache_bytes(3)};
}

#ifdef __x86_64__

CpuFeatures detect_features() {
  struct Leaf {
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    Leaf(unsigned leaf, unsigned subleaf) {
      __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
    }
  };
  const Leaf extended(7, 0);
  CpuFeatures features{.leaf1_ecx = Leaf(1, 0).ecx,
                       .leaf7_ebx = extended.ebx,
                       .leaf7_ecx = extended.ecx,
                       .leaf7_edx = extended.edx,
                       .leaf7_1_eax = extended.eax >= 1 ? Leaf(7, 1).eax : 0,
                       .is_amd = Leaf(0, 0).ebx == signature_AMD_ebx};
  if ((features.leaf1_ecx & bit_OSXSAVE) != 0) {
    // Every bit that matters here is in the low half.
    asm volatile("xgetbv" : "=a"(features.xcr0) : "c"(0) : "edx");
  }
#ifdef __linux__
  features.request_tiles = [] {
    constexpr long request_permission = 0x1023;  // ARCH_REQ_XCOMP_PERM
    constexpr long tile_data = 18;
    return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
  };
#endif
  return features;
}

std::string cpu_name() {
  constexpr unsigned first_brand_leaf = 0x8000'0002;
  std::string name;
  for (unsigned leaf = first_brand_leaf; leaf < first_brand_leaf + 3; ++leaf) {
    std::array<unsigned, 4> words{};
    __get_cpuid(leaf, words.data(), &words[1], &words[2], &words[3]);
    name.append(reinterpret_cast<const char*>(words.data()), sizeof words);
  }
  name.resize(std::strlen(name.c_str()));
  name.erase(name.find_last_not_of(' ') + 1);
  return name.empty() ? "unknown" : name.substr(name.find_first_not_of(' '));
}

#elif defined(__aarch64__) && defined(__linux__)

CpuFeatures detect_features() {
  // HWCAP_ASIMDDP and HWCAP2_I8MM, which older headers lack.
  return {.dotprod = (getauxval(AT_HWCAP) & (1UL << 20U)) != 0,
          .i8mm = (getauxval(AT_HWCAP2) & (1UL << 13U)) != 0};
}

std::string cpu_name() { return "AArch64"; }

#else

CpuFeatures detect_features() { return {}; }
std::string cpu_name() { return "unknown"; }

#endif

}  // namespace tilemul::cpu
