// The plans of the benchmarks' shapes on known machines, and the bytes that each copies. A change
// here is a change of speed on a CPU that may not be at hand.
#include <gmock/gmock.h>

#include "api/product.hpp"
#include "support/product.hpp"

namespace tilemul::test {
namespace {

struct Expected {
  std::string_view isa;
  std::string_view row;
  Type a;
  Type b;
  Index m;
  Index n;
  Index k;
  bool is_packed;
  /// The summary's start, and what it copies as a multiple of A's elements and one of B's.
  std::string_view plan;
  Index a_bytes;
  Index b_bytes;
};

using enum Type;
constexpr std::string_view zen3 = "Zen 2/3";
constexpr std::string_view zen4 = "Zen 4";
constexpr std::string_view zen5 = "Zen 5";
constexpr std::string_view skylake = "Skylake";
constexpr std::string_view arm = "Arm";
constexpr std::string_view ice_lake = "Ice Lake and later";

// An i4 B has groups of 32, under `precision` int8.
constexpr auto expected_plans = std::to_array<Expected>({
    {"avx2", zen3, f32, f32, 8, 8, 8, false, "f32 rows f32, one block, A in place, B in place", 0,
     0},
    {"avx2", zen3, f32, f32, 512, 512, 512, false,
     "f32 rows f32, wide blocks, A in place, B copied by its first rows", 0, 4},
    {"avx2", zen3, f16, f16, 1, 4096, 4096, true,
     "f32 rows f16, stream, A staged once for all, B in place", 4, 0},
    {"avx2", zen3, f32, e4m3, 1, 4096, 4096, true, "f32 words e4m3, stream, A in place, B in place",
     0, 0},
    {"avx2", zen3, f32, e4m3, 8, 4096, 4096, true,
     "f32 widened e4m3, chunks in L1, A staged, B staged", 4, 4},
    {"avx2", zen3, u8, i8, 8, 4096, 4096, true, "i16 words i8, stream, A staged, B in place", 2, 0},
    {"avx2", zen3, u8, i8, 128, 4096, 4096, true,
     "i16 widened i8, deep blocks, A staged once for all, B staged", 2, 2},
    {"avx2", zen3, f32, i4, 128, 4096, 4096, true,
     "i8 widened scaled i4, wide blocks, A staged once for all, B staged", 1, 1},
    {"avx512", skylake, f32, f32, 1024, 1024, 1024, false,
     "f32 rows f32, wide blocks, A staged, B copied by its first rows", 8, 4},
    {"avx512", skylake, u8, i8, 128, 4096, 4096, true,
     "i16 widened i8, deep blocks, A staged once for all, B staged", 2, 2},
    {"avx512", ice_lake, f32, f32, 1024, 1024, 1024, false,
     "f32 rows f32, deep blocks, A in place, B copied by its first rows", 0, 4},
    {"avx512", ice_lake, f32, f32, 12288, 1024, 2048, false,
     "f32 rows f32, wide blocks, A in place, B copied by its first rows", 0, 52},
    {"avx512", ice_lake, f32, f32, 200, 384, 1024, false,
     "f32 rows f32, wide blocks, A in place, B staged", 0, 4},
    {"avx512_vnni", ice_lake, u8, i8, 1, 4096, 4096, true,
     "u8 words i8, stream, A in place, B in place", 0, 0},
    {"avx512_vnni", ice_lake, u8, i8, 128, 4096, 4096, true,
     "u8 words i8, deep blocks, A in place, B in place", 0, 0},
    {"avx512_vnni", ice_lake, u8, i8, 512, 3072, 768, false,
     "u8 words i8, deep blocks, A in place, B staged", 0, 1},
    {"avx512_vnni", ice_lake, i8, u8, 128, 4096, 4096, true,
     "i8 words u8, deep blocks, A in place, B in place", 0, 0},
    {"avx512_vnni", ice_lake, i8, i8, 128, 4096, 4096, true,
     "u8 words i8, deep blocks, A staged once for all, B in place", 1, 0},
    {"avx512_vnni", ice_lake, f32, i4, 1, 4096, 4096, true,
     "i8 words scaled i4, stream, A staged, B in place", 1, 0},
    {"avx512_vnni", ice_lake, f32, i4, 128, 4096, 4096, true,
     "i8 widened scaled i4, chunks in L1, A staged once for all, B staged", 1, 1},
    {"avx512_bf16", zen5, bf16, bf16, 512, 3072, 768, true,
     "bf16 words bf16, deep blocks, A in place, B in place", 0, 0},
    {"avx512_bf16", zen5, bf16, bf16, 8, 4096, 4096, true,
     "bf16 words bf16, stream, A in place, B in place", 0, 0},
    {"avx512", zen5, f32, f32, 2048, 2048, 2048, false,
     "f32 rows f32, deep blocks, A in place, B copied by its first rows", 0, 4},
    {"avx512", zen5, f32, f32, 40, 4096, 1024, false,
     "f32 rows f32, wide blocks, A in place, B copied by its first rows", 0, 4},
    {"avx512", zen5, f32, f32, 130, 44, 2, false,
     "f32 rows f32, one block, A in place, B in place, strips of B in registers", 0, 0},
    {"avx512", zen5, f32, f32, 1000, 5, 3, false,
     "f32 rows f32, one block, A in place, B in place, strips of B in registers", 0, 0},
    {"avx512", zen5, f32, f32, 24, 4096, 1024, false,
     "f32 rows f32, stream, A in place, B in place", 0, 0},
    {"avx512", zen5, f32, f32, 32, 4096, 4096, false, "f32 rows f32, stream, A staged, B in place",
     8, 0},
    {"avx512", zen5, f32, f32, 1000, 7, 1200, false,
     "f32 quads f32, stream, A in place, B in place", 0, 0},
    {"avx2", zen5, f32, f32, 8, 2000, 3000, false, "f32 rows f32, stream, A in place, B in place",
     0, 0},
    {"avx2", zen5, f32, f32, 900, 1100, 3, false,
     "f32 rows f32, wide blocks, A in place, B in place", 0, 0},
    {"avx2", zen5, f32, f32, 36, 1300, 1500, false, "f32 rows f32, stream, A in place, B in place",
     0, 0},
    {"avx512_bf16", zen5, bf16, bf16, 1, 4096, 4096, false,
     "bf16 rows bf16, stream, A in place, B in place", 0, 0},
    {"avx2", zen3, u8, i8, 300, 300, 16, false, "u8 words i8, deep blocks, A in place, B staged", 0,
     1},
    {"avx512", zen4, f32, f32, 2048, 2048, 2048, false,
     "f32 rows f32, deep blocks, A staged once for all, B copied by its first rows", 4, 4},
    {"amx", ice_lake, i8, i8, 128, 4096, 4096, true, "i8 words i8, stream, A in place, B in place",
     0, 0},
    {"neon", arm, f32, f32, 1024, 1024, 1024, false,
     "f32 rows f32, wide blocks, A staged, B copied by its first rows", 8, 4},
    {"dotprod", arm, i8, i8, 128, 4096, 4096, true,
     "i8 words i8, deep blocks, A staged once for all, B in place", 1, 0},
});

const cpu::Isa* find_isa(std::string_view name) {
  for (const Kernels kind : {Kernels::floats_and_integers, Kernels::bf16_dots}) {
    for (const cpu::Isa* isa : isas_with(kind)) {
      if (isa->name == name || isa->name == text("model_of_", name)) return isa;
    }
  }
  return nullptr;
}

TEST(Planner, MakesTheExpectedPlans) {
  int planned = 0;
  for (const Expected& expected : expected_plans) {
    const cpu::Isa* const isa = find_isa(expected.isa);
    if (isa == nullptr) continue;
    const auto& [name, row, a_type, b_type, m, n, k, is_packed, plan, a_bytes, b_bytes] = expected;
    const std::vector<std::byte> zeros(storage_bytes(b_type, {k, n}));
    Quantization how;
    Options options{.determinism = Determinism::invariant};
    if (b_type == i4) {
      how = {.scale = ConstView(zeros.data(), f16, {k / 32, n}), .block = {32, 1}};
      options.precision = Precision::int8;
    }
    const Quantized b(ConstView(zeros.data(), b_type, {k, n}), how);
    const std::optional<Packed> packed = is_packed ? std::optional(pack(b)) : std::nullopt;
    const cpu::Tuning& tuning = *std::ranges::find(cpu::tuning_rows(), row, &cpu::Tuning::name);
    const Product product(ConstView(nullptr, a_type, {m, k}),
                          packed ? ConstView(*packed) : ConstView(b),
                          View(nullptr, is_integer(a_type) ? i32 : f32, {m, n}), options,
                          request_on(*isa, tuning, options), false);
    SCOPED_TRACE(text(m, "x", n, "x", k, " on ", name, ": ", product.summary()));
    EXPECT_THAT(product.summary(), testing::HasSubstr(text(name, " ", plan)));
    EXPECT_EQ(cpu::copied_bytes(product.plan(), product.problem()),
              k * ((a_bytes * m) + (b_bytes * n)));
    ++planned;
  }
  if (planned == 0) GTEST_SKIP() << "this build has none of those instruction sets";
}

struct Given {
  bool a_is_along_m = false;
  bool b_is_along_k = false;
  Determinism determinism = Determinism::portable;
  int most_workers = 2;
};

/// For f32, and a C by rows.
cpu::Plan plan_on(std::string_view row, const cpu::Isa& isa, Index m, Index n, Index k,
                  Given given = {}) {
  const auto operand = [](Index rows, Index columns, bool is_transposed) {
    return is_transposed ? ConstView(nullptr, f32, {columns, rows}).transposed()
                         : ConstView(nullptr, f32, {rows, columns});
  };
  const cpu::Tuning& tuning = *std::ranges::find(cpu::tuning_rows(), row, &cpu::Tuning::name);
  const Options options{.determinism = given.determinism, .threads = given.most_workers};
  cpu::Request request = request_on(isa, tuning, options);
  request.exact_workers = false;
  return Product(operand(m, k, given.a_is_along_m), operand(k, n, given.b_is_along_k),
                 View(nullptr, f32, {m, n}), options, request, false)
      .plan();
}

TEST(Planner, LeavesToZen5WhatItFetchesBestItself) {
  const cpu::Isa* const isa = find_isa("avx512");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX-512";
  EXPECT_FALSE(plan_on(zen5, *isa, 7, 31, 20'000).walk.is_prefetched);
  EXPECT_TRUE(plan_on(zen5, *isa, 7, 31, 2'000'000).walk.is_prefetched);
  EXPECT_FALSE(plan_on(zen5, *isa, 50, 60, 200'000).blocking.prefetch_a);
  EXPECT_TRUE(plan_on(zen5, *isa, 50, 60, 200'000).blocking.prefetch_b);
  EXPECT_FALSE(plan_on(zen5, *isa, 3000, 700, 200).walk.is_prefetched);
  EXPECT_TRUE(plan_on(zen5, *isa, 3000, 700, 400).walk.is_prefetched);
}

TEST(Planner, TransposesAOnZen5OnlyForManyNarrowBlocks) {
  const cpu::Isa* const isa = find_isa("avx512");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX-512";
  const auto reads_in_place = [&](Index n) {
    const cpu::Blocking blocking =
        plan_on(zen5, *isa, 150, n, 6000, {.a_is_along_m = true, .most_workers = 1}).blocking;
    EXPECT_TRUE(blocking.fetches_later_rows);
    return blocking.a == cpu::Supply::in_place;
  };
  EXPECT_TRUE(reads_in_place(400));
  EXPECT_FALSE(reads_in_place(2000));
}

TEST(Planner, GoesDownColumnsOnZen3UnlessTheirLinesCollide) {
  const cpu::Isa* const isa = find_isa("avx2");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX2";
  const auto lead = [&](Index m, Index n, Index k) {
    return plan_on(zen3, *isa, m, n, k).blocking.first_pass_lead;
  };
  EXPECT_EQ(lead(12, 700, 700), 14 * 700 * 4);
  EXPECT_EQ(lead(12, 5000, 5000), cpu::cache_line);
  EXPECT_EQ(lead(12, 1024, 700), 0);
  EXPECT_EQ(lead(12, 200, 200), 0);
  EXPECT_EQ(lead(300, 700, 700), 0);
}

TEST(Planner, TransposesInRegistersForTenLinesIn256Bits) {
  const cpu::Isa* const isa = find_isa("avx2");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX2";
  const auto access = [&](Index m, Index n, Index k) {
    return plan_on(zen5, *isa, m, n, k, {.b_is_along_k = true}).blocking.kernel->access;
  };
  EXPECT_EQ(access(1000, 10, 2400), cpu::Access::columns);
  EXPECT_EQ(access(9, 4000, 500), cpu::Access::columns);
  EXPECT_EQ(access(1000, 16, 2400), cpu::Access::rows);
  EXPECT_EQ(access(9, 1000, 40), cpu::Access::rows);
}

TEST(Planner, TransposesForFourRowsFromMemoryIn256BitsEvenInAFreeOrder) {
  const cpu::Isa* const isa = find_isa("avx2");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX2";
  const auto access = [&](Index m, Index n) {
    const Given given{
        .b_is_along_k = true, .determinism = Determinism::repeatable, .most_workers = 1};
    return plan_on(zen5, *isa, m, n, 4000, given).blocking.kernel->access;
  };
  EXPECT_EQ(access(4, 5000), cpu::Access::columns);
  EXPECT_EQ(access(3, 5000), cpu::Access::dot);
  EXPECT_EQ(access(4, 300), cpu::Access::dot);
}

TEST(Planner, FetchesLongRunsFromMemoryOnlyIn256Bits) {
  const cpu::Isa* const avx2 = find_isa("avx2");
  const cpu::Isa* const avx512 = find_isa("avx512");
  if (avx2 == nullptr || avx512 == nullptr) GTEST_SKIP() << "this build lacks AVX2 or AVX-512";
  const cpu::Plan plan = plan_on(zen5, *avx2, 1, 5000, 3000, {.b_is_along_k = true});
  EXPECT_TRUE(plan.walk.fetches_next_runs);
  EXPECT_EQ(plan.blocking.vectors, 1);
  EXPECT_FALSE(
      plan_on(zen5, *avx512, 1, 5000, 3000, {.b_is_along_k = true}).walk.fetches_next_runs);
  EXPECT_FALSE(plan_on(zen3, *avx2, 1, 5000, 3000, {.b_is_along_k = true}).walk.fetches_next_runs);
}

TEST(Planner, SweepsRowsInMainTilesOf256BitsOnZen5) {
  const cpu::Isa* const isa = find_isa("avx2");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX2";
  const cpu::Blocking blocking = plan_on(zen5, *isa, 17, 700, 3000).blocking;
  EXPECT_EQ(blocking.vectors, 2);
  EXPECT_EQ(blocking.first_pass_lead, cpu::cache_line);
  EXPECT_EQ(plan_on(zen5, *isa, 3, 700, 3000).blocking.first_pass_lead, 0);
}

TEST(Planner, TakesALoneDotProductAlongKInAFreeOrder) {
  const cpu::Isa* const isa = find_isa("avx2");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX2";
  const Given given{.determinism = Determinism::repeatable};
  EXPECT_EQ(plan_on(zen5, *isa, 1, 1, 100, given).blocking.kernel->access, cpu::Access::dot);
}

TEST(Planner, StreamsOnlyAnOutputOfWholeLinesThatIsFarBeyondL3) {
  const cpu::Isa* const isa = find_isa("avx512");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX-512";
  EXPECT_TRUE(plan_on(zen5, *isa, 4096, 4096, 20).walk.streams_out);
  EXPECT_FALSE(plan_on(zen5, *isa, 2048, 4096, 20).walk.streams_out);
  EXPECT_FALSE(plan_on(zen5, *isa, 4096, 4100, 20).walk.streams_out);
  EXPECT_FALSE(plan_on(ice_lake, *isa, 4096, 4096, 20).walk.streams_out);
}

TEST(Planner, LeavesTilesToStealInAStreamOfPackedWords) {
  const cpu::Isa* const isa = find_isa("avx512_vnni");
  if (isa == nullptr) GTEST_SKIP() << "this build has no VNNI";
  const cpu::Tuning& tuning = *std::ranges::find(cpu::tuning_rows(), zen5, &cpu::Tuning::name);
  const std::vector<std::byte> zeros(storage_bytes(i8, {4096, 4096}));
  const Packed b = pack(ConstView(zeros.data(), i8, {4096, 4096}));
  const auto tiles = [&](int threads) {
    const Options options{.threads = threads};
    return Product(ConstView(nullptr, u8, {8, 4096}), b, View(nullptr, i32, {8, 4096}), options,
                   request_on(*isa, tuning, options), false)
        .plan()
        .tiling.grid.count();
  };
  EXPECT_EQ(tiles(1), 1);
  EXPECT_GE(tiles(2), 32);
}

TEST(Planner, LeavesTilesOfFloatsToStealWhereNothingIsStagedTwice) {
  const cpu::Isa* const isa = find_isa("avx512");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX-512";
  const auto grid = [&](Index m, Index n, Index k) {
    const Given given{.b_is_along_k = true, .determinism = Determinism::repeatable};
    return plan_on(zen5, *isa, m, n, k, given).tiling.grid;
  };
  EXPECT_GE(grid(2048, 2048, 16).rows.parts, 32);
  EXPECT_GE(grid(4, 4096, 4096).columns.parts, 32);
  EXPECT_LE(grid(2048, 2048, 1024).rows.parts, 4);
}

TEST(Planner, TakesShortDotProductsIn256BitsForOneOrTwoRows) {
  const cpu::Isa* const isa = find_isa("avx2");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX2";
  const auto is_short = [&](Index m, Index k) {
    const Given given{.b_is_along_k = true, .determinism = Determinism::repeatable};
    const cpu::Blocking blocking = plan_on(zen3, *isa, m, 20, k, given).blocking;
    EXPECT_EQ(blocking.kernel->access, cpu::Access::dot);
    return blocking.whole != nullptr;
  };
  EXPECT_TRUE(is_short(1, 20));
  EXPECT_TRUE(is_short(2, 2048));
  EXPECT_FALSE(is_short(2, 2049));
  EXPECT_FALSE(is_short(3, 200));
}

TEST(Planner, CutsATallAToFitL3OnZen5IfItsTilesStayTall) {
  const cpu::Isa* const isa = find_isa("avx512");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX-512";
  const cpu::Plan plan = plan_on(zen5, *isa, 8000, 1500, 4000);
  EXPECT_EQ(plan.blocking.nest, cpu::Nest::deep_blocks);
  EXPECT_LE(plan.tiling.grid.rows.largest() * 4000 * 4, 12 * mebibyte);
  EXPECT_EQ(plan_on(zen5, *isa, 8000, 1500, 4000, {.most_workers = 16}).blocking.nest,
            cpu::Nest::wide_blocks);
  EXPECT_EQ(plan_on(ice_lake, *isa, 8000, 1500, 4000).blocking.nest, cpu::Nest::wide_blocks);
}

TEST(Planner, StagesAFewDenseLinesOfAOnlyForManyColumns) {
  const cpu::Isa* const isa = find_isa("avx512");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX-512";
  const auto supply = [&](Index n) {
    return plan_on(zen5, *isa, 4, n, 600, {.a_is_along_m = true}).blocking.a;
  };
  EXPECT_EQ(supply(128), cpu::Supply::in_place);
  EXPECT_NE(supply(1000), cpu::Supply::in_place);
}

TEST(Planner, SharesResidentStripsOnlyIfTheirBordersAreWorthIt) {
  const cpu::Isa* const isa = find_isa("avx512");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX-512";
  EXPECT_EQ(plan_on(zen5, *isa, 24, 2062, 3).workers(), 1);
  EXPECT_EQ(plan_on(zen5, *isa, 1000, 200, 3).workers(), 2);
}

TEST(Planner, MeetsWithinARegisterTileToEvenOutTwoShares) {
  const cpu::Isa* const isa = find_isa("avx512");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX-512";
  const auto columns = plan_on(zen5, *isa, 66, 832, 400).tiling.grid.columns;
  EXPECT_EQ(columns.parts, 2);
  EXPECT_EQ(columns.largest(), 416);
}

TEST(Planner, ReclaimsOnlyBordersThatCutTheRowsOfACachedOutput) {
  const cpu::Isa* const isa = find_isa("avx512");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX-512";
  const cpu::Plan ragged = plan_on(zen5, *isa, 68, 2182, 47);
  EXPECT_TRUE(ragged.reclaims_borders);
  EXPECT_EQ(ragged.blocking.kernel, &isa->f32.main());
  EXPECT_TRUE(ragged.walk.fetches_sums);
  EXPECT_FALSE(plan_on(zen5, *isa, 68, 2182, 47, {.most_workers = 1}).reclaims_borders);
  EXPECT_FALSE(plan_on(zen5, *isa, 68, 2182, 400).reclaims_borders);
}

TEST(Planner, FetchesLaterRowsOfASingleChunkOnlyFromFarBeyondL2) {
  const cpu::Isa* const isa = find_isa("avx512");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX-512";
  EXPECT_TRUE(plan_on(zen5, *isa, 70, 8000, 250).blocking.fetches_later_rows);
  EXPECT_FALSE(plan_on(zen5, *isa, 100, 2000, 200).blocking.fetches_later_rows);
  EXPECT_FALSE(plan_on(zen5, *isa, 40, 60000, 128).blocking.fetches_later_rows);
}

TEST(Planner, FetchesLaterRowsFromNearerForMoreRows) {
  const cpu::Isa* const isa = find_isa("avx512");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX-512";
  EXPECT_TRUE(plan_on(zen5, *isa, 60, 3300, 840).blocking.fetches_later_rows);
  EXPECT_FALSE(plan_on(zen5, *isa, 32, 1000, 840).blocking.fetches_later_rows);
}

TEST(Planner, TakesShorterDotProductsWhereTransposingWouldIdleLanes) {
  const cpu::Isa* const isa = find_isa("avx512");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX-512";
  const auto access = [&](Index m, Index n, Index k) {
    const Given given{.b_is_along_k = true, .determinism = Determinism::repeatable};
    return plan_on(zen5, *isa, m, n, k, given).blocking.kernel->access;
  };
  EXPECT_EQ(access(5, 18, 24), cpu::Access::dot);
  EXPECT_EQ(access(5, 64, 50), cpu::Access::dot);
  EXPECT_NE(access(5, 64, 24), cpu::Access::dot);
}

TEST(Planner, GivesEachWorkerAsManyTilesToSteal) {
  const cpu::Isa* const isa = find_isa("avx512");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX-512";
  for (Index m = 1000; m < 1500; m += 48) {
    const Index tiles = plan_on(zen5, *isa, m, 512, 40).tiling.grid.count();
    EXPECT_GT(tiles, 2) << m;
    EXPECT_EQ(tiles % 2, 0) << m;
  }
}

TEST(Planner, TurnsASmallOutputInsteadOfIdlingLanesOrTransposingB) {
  const cpu::Isa* const isa = find_isa("avx512");
  if (isa == nullptr) GTEST_SKIP() << "this build has no AVX-512";
  const cpu::Plan plan =
      plan_on(zen5, *isa, 64, 34, 28, {.a_is_along_m = true, .b_is_along_k = true});
  EXPECT_EQ(plan.blocking.b, cpu::Supply::in_place);
  EXPECT_FALSE(plan.is_direct);
}

}  // namespace
}  // namespace tilemul::test
