// The choice of instruction set.
#include "cpu/machine.hpp"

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
  EXPECT_THAT(found.kernels, testing::Contains(found.isa + " f32 rows f32"));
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
  EXPECT_EQ(chosen(detect_features()), has_avx2 ? "avx2" : "generic");
}

#endif

}  // namespace
}  // namespace tilemul::cpu
