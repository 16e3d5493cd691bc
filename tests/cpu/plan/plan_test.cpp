// What the planner promises at any size. Nothing here touches data.
#include <gmock/gmock.h>

#include <cmath>

#include "scaling/replay.hpp"
#include "support/product.hpp"

namespace tilemul::test {
namespace {

using testing::HasSubstr;

View unbacked(Type type, Index rows, Index columns, bool transposed = false) {
  if (transposed) return View(nullptr, type, {columns, rows}).transposed();
  return {nullptr, type, {rows, columns}};
}

Plan plan_for(Index m, Index n, Index k, const Options& options) {
  return {unbacked(Type::f32, m, k), unbacked(Type::f32, k, n), unbacked(Type::f32, m, n), options};
}

TEST(Planner, WorkspaceStaysWithinItsBudget) {
  Random random(1);
  const auto size = [&](double most_bits) {
    return static_cast<Index>(std::exp2(std::uniform_real_distribution(0.0, most_bits)(random)));
  };
  const auto matrix = [&](Index rows, Index columns) {
    return unbacked(all_types[between(random, 0, 3)], rows, columns, one_in(random, 2));
  };
  for (int trial = 0; trial < 4000; ++trial) {
    const Index m = size(20);
    const Index n = size(20);
    const Index k = size(one_in(random, 2) ? 15 : 31);
    const Options options{
        .determinism = one_of(random, {Determinism::invariant, Determinism::repeatable}),
        .schedule = static_cast<Schedule>(between(random, 0, 3)),
        .threads = static_cast<int>(size(8))};
    const Plan plan(matrix(m, k), matrix(k, n), matrix(m, n), options);
    ASSERT_LE(plan.workspace_bytes(), 64'000'000 + (options.threads * 16'000'000UL))
        << m << "x" << n << "x" << k << ": " << plan.summary();
  }
}

TEST(Planner, SmallJobsUseFewWorkers) {
  ReverseExecutor many(128);
  EXPECT_EQ(plan_for(8, 8, 8, {.executor = &many}).workers(), 1);
  EXPECT_EQ(plan_for(4096, 4096, 4096, {.executor = &many}).workers(), 128);
  EXPECT_EQ(plan_for(8, 8, 8, {.threads = 5}).workers(), 5);
}

TEST(Planner, DeepProductsShareTheirTileUnlessForbidden) {
  EXPECT_THAT(plan_for(16, 16, 262'144, {.threads = 8}).summary(), HasSubstr("stream_k"));
  EXPECT_THAT(plan_for(16, 16, 262'144, {.schedule = Schedule::split_k, .threads = 8}).summary(),
              HasSubstr("split_k"));
  EXPECT_THAT(
      plan_for(16, 16, 262'144, {.schedule = Schedule::data_parallel, .threads = 8}).summary(),
      HasSubstr("(0 shared"));
}

TEST(Planner, OnlyRepeatableTakesTheDotKernel) {
  if (info().isa == "generic") GTEST_SKIP() << "the portable set has no dot kernel";
  const auto summary = [](Determinism determinism) {
    return Plan(unbacked(Type::f32, 1, 4096), unbacked(Type::f32, 4096, 4096, true),
                unbacked(Type::f32, 1, 4096), {.determinism = determinism})
        .summary();
  };
  EXPECT_THAT(summary(Determinism::repeatable), HasSubstr(" dot "));
  EXPECT_THAT(summary(Determinism::invariant), HasSubstr(" columns "));
}

TEST(Planner, ModelledEfficiencyAt128Workers) {
  using scaling::Shape;
  EXPECT_GE(scaling::efficiency({8192, 8192, 8192, false, false}, 128), 0.8);
  for (const Shape& deep :
       {Shape{16, 16, 262'144, false, true}, Shape{16, 16, 262'144, true, false},
        Shape{64, 64, 65'536, false, false}, Shape{35, 35, 100'000, true, false},
        Shape{128, 128, 32'768, false, true}}) {
    EXPECT_GE(scaling::efficiency(deep, 128), 0.5) << deep.m << "x" << deep.n << "x" << deep.k;
  }
}

}  // namespace
}  // namespace tilemul::test
