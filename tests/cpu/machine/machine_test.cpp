// The choice of instruction set.
#include "cpu/machine/machine.hpp"

#include <gmock/gmock.h>

#include "tilemul/info.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace tilemul::cpu {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Machine, UnknownCapIsRefusedByName) {
  EXPECT_THAT([] { choose_machine({}, "sse9"); }, ThrowsMessage<Error>(HasSubstr("'sse9'")));
}

TEST(Machine, InfoListsTheChosenKernels) {
  const Info found = info();
  EXPECT_THAT(found.kernels, testing::Contains(testing::StartsWith(found.isa + " ")));
}

#ifdef __x86_64__

constexpr CpuFeatures haswell{bit_AVX | bit_FMA | bit_F16C | bit_OSXSAVE, bit_AVX2, 0b111};

std::string_view chosen(const CpuFeatures& features, std::string_view cap = "") {
  return choose_machine(features, cap).isa->name;
}

TEST(Machine, EveryFeatureIsNeededForAvx2) {
  EXPECT_EQ(chosen(haswell), "avx2");
  for (const std::uint32_t missing : {bit_AVX, bit_FMA, bit_F16C}) {
    EXPECT_EQ(chosen({haswell.leaf1_ecx & ~missing, haswell.leaf7_ebx, haswell.xcr0}), "generic");
  }
  EXPECT_EQ(chosen({haswell.leaf1_ecx, 0, haswell.xcr0}), "generic");
}

TEST(Machine, RegistersThatTheSystemDoesNotSaveAreNotUsed) {
  EXPECT_EQ(chosen({haswell.leaf1_ecx, haswell.leaf7_ebx, 0b011}), "generic");
  EXPECT_EQ(chosen({haswell.leaf1_ecx, haswell.leaf7_ebx | bit_AVX512F, 0b111}), "avx2");
}

TEST(Machine, CapLowersButNeverRaises) {
  EXPECT_EQ(chosen(haswell, "GENERIC"), "generic");
  EXPECT_THAT(choose_machine(haswell, "generic").isa_reason, HasSubstr("TILEMUL_MAX_ISA"));
  EXPECT_EQ(chosen(haswell, "amx"), "avx2");
  EXPECT_EQ(chosen({}, "avx2"), "generic");
}

TEST(Machine, DetectionAgreesWithTheCompilersRuntime) {
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  EXPECT_EQ(chosen(detect_features(), "avx2"), has_avx2 ? "avx2" : "generic");
  const bool has_avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  EXPECT_EQ(chosen(detect_features(), "avx512") == "avx512", has_avx512);
}

constexpr std::uint32_t avx512 =
    bit_AVX2 | bit_BMI2 | bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | (1U << 31U);
constexpr CpuFeatures alder_lake{haswell.leaf1_ecx, bit_AVX2, 0x7, 0, 0, bit_AVXVNNI};
constexpr CpuFeatures skylake{haswell.leaf1_ecx, avx512, 0xE7};
constexpr CpuFeatures zen4{haswell.leaf1_ecx, avx512, 0xE7, bit_AVX512VNNI, 0,
                           bit_AVX512BF16,    true};
constexpr CpuFeatures sapphire_rapids{haswell.leaf1_ecx, avx512,      0x6'00E7,
                                      bit_AVX512VNNI,    0x0340'0000, bit_AVXVNNI | bit_AVX512BF16};

TEST(Machine, EachCpuGetsItsBestSet) {
  EXPECT_EQ(chosen(alder_lake), "avx_vnni");
  EXPECT_EQ(chosen(skylake), "avx512");
  EXPECT_EQ(chosen(zen4), "avx512_bf16");
  EXPECT_EQ(chosen(sapphire_rapids), "amx");
  for (const char* cap : {"avx2", "avx_vnni", "avx512", "avx512_vnni"})
    EXPECT_EQ(chosen(sapphire_rapids, cap), cap);
  EXPECT_EQ(chosen(zen4, "avx_vnni"), "avx2");
  CpuFeatures unsaved = skylake;
  unsaved.xcr0 = 0b111;
  EXPECT_THAT(choose_machine(unsaved, "").isa_reason,
              HasSubstr("not avx512, because the operating system"));
}

TEST(Machine, AmxIsAskedForOnlyIfWantedAndRefusalIsSurvived) {
  static int requests = 0;
  CpuFeatures refusing = sapphire_rapids;
  refusing.request_tiles = [] { return ++requests < 0; };
  EXPECT_EQ(chosen(refusing, "avx512_bf16"), "avx512_vnni");
  EXPECT_EQ(requests, 0);
  const Machine found = choose_machine(refusing, "");
  EXPECT_EQ(requests, 1);
  EXPECT_EQ(found.isa->name, "avx512_vnni");
  EXPECT_THAT(found.isa_reason, HasSubstr("not amx, because the operating system refused"));
  EXPECT_THAT(found.isa_reason, HasSubstr("not avx512_bf16, because it is no faster"));
}

#elif defined(__aarch64__)

TEST(Machine, EachArmCpuGetsItsBestSet) {
  EXPECT_EQ(choose_machine({}, "").isa->name, "neon");
  EXPECT_EQ(choose_machine({.dotprod = true}, "amx").isa->name, "dotprod");
  EXPECT_EQ(choose_machine({.dotprod = true, .i8mm = true}, "").isa->name, "i8mm");
  EXPECT_EQ(choose_machine({.dotprod = true, .i8mm = true}, "neon").isa->name, "neon");
}

#endif

}  // namespace
}  // namespace tilemul::cpu
