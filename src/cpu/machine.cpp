// Asks the CPU and the operating system what they support, and chooses an instruction set.
#include "cpu/machine.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/environment.hpp"
#include "base/lazy.hpp"
#include "base/text.hpp"

namespace tilemul::cpu {
namespace {

/// The names that `TILEMUL_MAX_ISA` takes, lowest first. A cap may name a set that has no kernels.
constexpr std::array<std::string_view, 5> isa_ladder{"generic", "neon", "avx2", "avx512", "amx"};

std::ptrdiff_t rung_of(std::string_view name) {
  const auto* const found =
      std::ranges::find_if(isa_ladder, [&](std::string_view rung) { return spells(name, rung); });
  if (found == isa_ladder.end()) {
    fail("TILEMUL_MAX_ISA '", name, "' is unknown; use generic, avx2, avx512, amx or neon");
  }
  return found - isa_ladder.begin();
}

Caches detect_caches() {
  // Common sizes stand in where the system does not say.
  Caches caches{32 * kibibyte, 512 * kibibyte};
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (const Index l1 = sysconf(_SC_LEVEL1_DCACHE_SIZE); l1 > 0) caches.l1 = l1;
  if (const Index l2 = sysconf(_SC_LEVEL2_CACHE_SIZE); l2 > 0) caches.l2 = l2;
#endif
  // A larger L2 is shared by several cores.
  caches.l2 = std::clamp(caches.l2, 256 * kibibyte, 2 * mebibyte);
  caches.l1 = std::clamp(caches.l1, 16 * kibibyte, 128 * kibibyte);
  return caches;
}

Machine detect_machine() {
  return from_environment("TILEMUL_MAX_ISA", [](std::string_view cap) {
    return choose_machine(detect_features(), cap);
  });
}

}  // namespace

#ifdef __x86_64__

CpuFeatures detect_features() {
  CpuFeatures features;
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  if (__get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0) features.leaf1_ecx = ecx;
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0) features.leaf7_ebx = ebx;
  if ((features.leaf1_ecx & bit_OSXSAVE) != 0) {
    asm volatile("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
    features.xcr0 = (std::uint64_t{edx} << 32U) | eax;
  }
  return features;
}

std::vector<const Isa*> usable_isas(const CpuFeatures& features) {
  constexpr std::uint32_t avx_bits = bit_AVX | bit_FMA | bit_F16C;
  constexpr std::uint64_t xmm_and_ymm_state = 0b110;
  std::vector<const Isa*> isas{&generic_isa};
  if ((features.leaf1_ecx & avx_bits) == avx_bits && (features.leaf7_ebx & bit_AVX2) != 0 &&
      (features.xcr0 & xmm_and_ymm_state) == xmm_and_ymm_state) {
    isas.push_back(&avx2_isa);
  }
  return isas;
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

#else

CpuFeatures detect_features() { return {}; }
std::vector<const Isa*> usable_isas(const CpuFeatures& /*features*/) { return {&generic_isa}; }
std::string cpu_name() { return "unknown"; }

#endif

Machine choose_machine(const CpuFeatures& features, std::string_view cap) {
  std::vector<const Isa*> isas = usable_isas(features);
  std::string reason = "the fastest built-in set that this CPU and operating system support";
  while (!cap.empty() && rung_of(isas.back()->name) > rung_of(cap)) {
    isas.pop_back();
    reason = text("capped by TILEMUL_MAX_ISA=", cap);
  }
  return {isas.back(), reason, detect_caches()};
}

const Machine& machine() { return lazy<detect_machine>(); }

std::string kernel_name(const Isa& isa, const KernelSet& set, const Family& family) {
  constexpr std::array<std::string_view, 5> accesses{"rows", "pairs", "columns", "chunks", "dot"};
  const std::string_view encoding = family.encoding == Encoding::tf32
                                        ? name_of(Precision::tf32)
                                        : name_of(static_cast<Type>(family.encoding));
  return text(isa.name, " ", name_of(set.accumulator), " ",
              accesses[static_cast<std::size_t>(family.access)], " ", encoding);
}

std::string kernel_name(const Isa& isa, const PanelFamily& family) {
  constexpr std::array<std::string_view, a_form_count> forms{"f32", "i16", "i16", "i8"};
  return text(isa.name, " ", forms[static_cast<std::size_t>(family.a_form)],
              family.expand == nullptr ? " panels " : " expanded ", name_of(family.type));
}

}  // namespace tilemul::cpu
