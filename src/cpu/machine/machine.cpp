// What each instruction set needs, and the choice among them.
#include "cpu/machine/machine.hpp"

#include <algorithm>
#include <vector>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/environment.hpp"
#include "base/lazy.hpp"
#include "base/text.hpp"
#include "cpu/isa/sets.hpp"

namespace tilemul::cpu {
namespace {

std::ptrdiff_t rung_of(std::string_view name) {
  const auto* const found =
      std::ranges::find_if(isa_ladder, [&](std::string_view rung) { return spells(name, rung); });
  if (found != isa_ladder.end()) return found - isa_ladder.begin();
  std::string names;
  for (const std::string_view rung : isa_ladder) names += text(names.empty() ? "" : ", ", rung);
  fail("TILEMUL_MAX_ISA '", name, "' is unknown; use one of ", names);
}

struct Candidate {
  const Isa& isa;
  /// Why it cannot be used; empty if it can.
  std::string_view obstacle;
  /// The operating system's leave, if that must also be asked.
  bool (*request)() = nullptr;
};

template <const Isa& Base, const KernelTable& More>
const Isa& extended() {
  return lazy<[] { return Base.with(More); }>();
}

/// The first that is not empty.
[[maybe_unused]] std::string_view first_of(std::initializer_list<std::string_view> obstacles) {
  const auto* const found = std::ranges::find_if_not(obstacles, &std::string_view::empty);
  return found == obstacles.end() ? "" : *found;
}

constexpr std::string_view absent = "the CPU lacks it";

#ifdef __x86_64__

std::vector<Candidate> candidates_for(const CpuFeatures& cpu) {
  const auto needs = [](std::uint64_t found, std::uint64_t bits) {
    return (found & bits) == bits ? "" : absent;
  };
  const auto saves = [&](std::uint64_t state) -> std::string_view {
    return (cpu.xcr0 & state) == state ? "" : "the operating system does not save its registers";
  };
  // Bits of XCR0, and of CPUID where compilers disagree on their names.
  constexpr std::uint64_t ymm_state = 0x6;
  constexpr std::uint64_t zmm_state = 0xE0;
  constexpr std::uint64_t tile_state = 0x6'0000;
  constexpr std::uint32_t amx_bf16_tile_and_int8 = (1U << 22U) | (1U << 24U) | (1U << 25U);
  const std::string_view avx2 = first_of({needs(cpu.leaf1_ecx, bit_AVX | bit_FMA | bit_F16C),
                                          needs(cpu.leaf7_ebx, bit_AVX2), saves(ymm_state)});
  const std::string_view avx512 =
      first_of({avx2,
                needs(cpu.leaf7_ebx, bit_BMI2 | bit_AVX512F | bit_AVX512BW | bit_AVX512DQ |
                                         static_cast<std::uint32_t>(bit_AVX512VL)),
                saves(zmm_state)});
  const std::string_view vnni = first_of({avx512, needs(cpu.leaf7_ecx, bit_AVX512VNNI)});
  return {
      {generic_isa, ""},
      {avx2_isa, avx2},
      {extended<avx2_isa, avx_vnni_words>(), first_of({avx2, needs(cpu.leaf7_1_eax, bit_AVXVNNI)})},
      {avx512_isa, avx512},
      {extended<avx512_isa, avx512_vnni_words>(), vnni},
      // Zen 4 and 5 issue it as often as an FMA, and Intel's cores at most half as often.
      {extended<avx512_isa, avx512_bf16_words>(),
       first_of({vnni, needs(cpu.leaf7_1_eax, bit_AVX512BF16),
                 cpu.is_amd ? "" : "it is no faster than widening on this CPU"})},
      {extended<avx512_isa, amx_words>(),
       first_of({vnni, needs(cpu.leaf7_edx, amx_bf16_tile_and_int8), saves(tile_state)}),
       cpu.request_tiles}};
}

#elif defined(__aarch64__)

std::vector<Candidate> candidates_for(const CpuFeatures& cpu) {
  return {{generic_isa, ""},
          {neon_isa, ""},
          {extended<neon_isa, dotprod_words>(), cpu.dotprod ? "" : absent},
          {extended<neon_isa, i8mm_words>(), cpu.dotprod && cpu.i8mm ? "" : absent}};
}

#else

std::vector<Candidate> candidates_for(const CpuFeatures& /*cpu*/) { return {{generic_isa, ""}}; }

#endif

std::string_view obstacle_to(const Candidate& candidate) {
  const bool refused =
      candidate.obstacle.empty() && candidate.request != nullptr && !candidate.request();
  return refused ? "the operating system refused its registers" : candidate.obstacle;
}

Machine detect_machine() {
  return from_environment("TILEMUL_MAX_ISA", [](std::string_view cap) {
    return choose_machine(detect_features(), cap);
  });
}

}  // namespace

Machine choose_machine(const CpuFeatures& features, std::string_view cap) {
  const std::ptrdiff_t highest = rung_of(cap.empty() ? isa_ladder.back() : cap);
  std::string reason = "the fastest built-in set that this CPU and operating system support";
  std::string passed_over;
  for (std::vector<Candidate> left = candidates_for(features);; left.pop_back()) {
    const Candidate& best = left.back();
    if (rung_of(best.isa.name) > highest) {
      if (best.obstacle.empty()) reason = text("capped by TILEMUL_MAX_ISA=", cap);
      continue;
    }
    const std::string_view obstacle = obstacle_to(best);
    if (obstacle.empty())
      return {&best.isa, reason + passed_over, tuning_for(features, detect_caches())};
    if (obstacle != absent) passed_over += text("; not ", best.isa.name, ", because ", obstacle);
  }
}

const Machine& machine() { return lazy<detect_machine>(); }

std::string kernel_name(const KernelSet& set, const Kernel& kernel) {
  return text(kernel.isa, " ",
              kernel.a == AFormat::floats ? name_of(set.accumulator) : traits_of(kernel.a).name,
              " ", kernel.widens() ? "widened" : traits_of(kernel.access).name, " ",
              kernel.is_scaled ? "scaled " : "",
              kernel.b == Encoding::tf32 ? name_of(Precision::tf32) : name_of(kernel.b_type()));
}

}  // namespace tilemul::cpu
