// The choice of a tuning row, and its cache sizes.
#include "cpu/machine/tuning.hpp"

#include <gtest/gtest.h>

namespace tilemul::cpu {
namespace {

TEST(Tuning, EachMicroarchitectureHasItsRow) {
  // ECX of CPUID's leaves 1 and 7.
  const auto row = [](std::uint32_t leaf1, std::uint32_t leaf7, bool is_amd) {
    return tuning_for({.leaf1_ecx = leaf1, .leaf7_ecx = leaf7, .is_amd = is_amd}, {}).name;
  };
  constexpr std::uint32_t sse3 = 1;
  constexpr std::uint32_t gfni = 1U << 8U;
  constexpr std::uint32_t vaes = 1U << 9U;
  constexpr std::uint32_t vnni = 1U << 11U;
  EXPECT_EQ(row(sse3, vaes, true), "Zen 2/3");
  EXPECT_EQ(row(sse3, gfni | vaes | vnni, true), "Zen 4");
  constexpr std::uint32_t avx_vnni = 1U << 4U;
  const CpuFeatures zen5{
      .leaf1_ecx = sse3, .leaf7_ecx = gfni | vaes | vnni, .leaf7_1_eax = avx_vnni, .is_amd = true};
  EXPECT_EQ(tuning_for(zen5, {}).name, "Zen 5");
  EXPECT_EQ(row(sse3, vnni, false), "Skylake");
  EXPECT_EQ(row(sse3, gfni | vaes | vnni, false), "Ice Lake and later");
  EXPECT_EQ(tuning_for({.dotprod = true}, {}).name, "Arm");
}

TEST(Tuning, DetectedCachesReplaceTheUsualOnesWithinReason) {
  const Caches usual = tuning_for({}, {}).caches;
  const Caches some = tuning_for({}, {48 * kibibyte, 0, 8 * mebibyte}).caches;
  EXPECT_EQ(some.l1, 48 * kibibyte);
  EXPECT_EQ(some.l2, usual.l2);
  EXPECT_EQ(some.l3, 8 * mebibyte);
  const Caches shared = tuning_for({}, {128 * kibibyte, 16 * mebibyte, 300 * mebibyte}).caches;
  EXPECT_EQ(shared.l2, 2 * mebibyte);
  EXPECT_EQ(shared.l3, usual.l3);
}

TEST(Tuning, AliasedRowsAreStagedWhereL1IsSmallerThanTheRows) {
  const CpuFeatures intel{.leaf1_ecx = 1, .leaf7_ecx = 1U << 8U};
  EXPECT_TRUE(tuning_for(intel, {32 * kibibyte, 0, 0}).stages_aliased_rows);
  EXPECT_FALSE(tuning_for(intel, {48 * kibibyte, 0, 0}).stages_aliased_rows);
}

}  // namespace
}  // namespace tilemul::cpu
