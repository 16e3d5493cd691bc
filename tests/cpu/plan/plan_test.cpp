// What the planner promises at any size. Nothing here touches data.
#include <gmock/gmock.h>

#include <cmath>

#include "api/product.hpp"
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

TEST(Planner, WorkspaceOfIntegersStaysWithinItsBudget) {
  Random random(2);
  const auto size = [&](double most_bits) {
    return static_cast<Index>(std::exp2(std::uniform_real_distribution(0.0, most_bits)(random)));
  };
  for (const cpu::Isa* isa : isas_with(Kernels::floats_and_integers)) {
    for (int trial = 0; trial < 10'000; ++trial) {
      const Index m = size(18);
      const Index n = size(18);
      const Index k = size(18);
      const auto group = one_of<Index>(random, {1, 3, 32, 128, k});
      const Quantized b(
          unbacked(one_of(random, {Type::i8, Type::u4}), round_up(k, 2), round_up(n, 2),
                   one_in(random, 2)),
          {unbacked(Type::f32, ceil_div(round_up(k, 2), group), round_up(n, 2)), 3, {group, 1}});
      const Options options{.schedule = static_cast<Schedule>(between(random, 0, 3)),
                            .threads = static_cast<int>(size(6))};
      const Product product(
          unbacked(one_of(random, {Type::u8, Type::i8, Type::f16}), m, round_up(k, 2),
                   one_in(random, 2)),
          b, unbacked(Type::f32, m, round_up(n, 2), one_in(random, 2)), options,
          request_on(*isa, cpu::tuning_rows()[trial % cpu::tuning_rows().size()], options), false);
      ASSERT_LE(product.workspace_bytes(), 64'000'000 + (options.threads * Index{16'000'000}))
          << m << "x" << n << "x" << k << " in groups of " << group << ": " << product.summary();
    }
  }
}

// Two zero points halve a span, and a large L2 then takes a block that is deeper than one.
TEST(Planner, ABlockOfTwoSpansStaysWithinTheBudget) {
  const auto codes = [](Index rows, Index columns, bool transposed) {
    return Quantized(unbacked(Type::u8, rows, columns, transposed), {.zero_point = 3});
  };
  for (const cpu::Isa* isa : isas_with(Kernels::floats_and_integers)) {
    const Options options{.threads = 1};
    cpu::Request request = request_on(*isa, cpu::tuning_rows().front(), options);
    request.tuning.caches.l2 = 2 * mebibyte;
    const Product product(codes(32768, 12288, false), codes(12288, 32768, true),
                          unbacked(Type::i32, 32768, 32768), options, request, false);
    EXPECT_LE(product.workspace_bytes(), 80'000'000) << product.summary();
  }
}

TEST(Planner, RefusesAPlanThatCannotRun) {
  const cpu::Machine& machine = cpu::machine();
  cpu::Request request = request_on(*machine.isa, machine.tuning, {});
  request.forced = {false, &machine.isa->f32.main(), cpu::Nest::one_block};
  const View large = unbacked(Type::f32, 1000, 1000);
  EXPECT_THAT([&] { Product(large, large, large, {}, request, false); },
              testing::ThrowsMessage<Error>(HasSubstr("cannot run this product")));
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

TEST(Planner, ASharedTileOfOneBlockGoesToEveryWorker) {
  const Tensor a(Type::f32, {3, 4000});
  const Tensor b(Type::f32, {103, 4000});
  const Tensor c(Type::f32, {3, 103});
  ReverseExecutor executor(2);
  matmul(a, b.view().transposed(), c,
         {.schedule = Schedule::stream_k, .threads = 2, .executor = &executor});
  EXPECT_GE(executor.phases, 1);
}

TEST(Planner, RowsAreCutIntoAMultipleOfTheWorkers) {
  for (const Index m : {2346, 4965}) {
    const Options options{.schedule = Schedule::data_parallel, .threads = 2};
    EXPECT_THAT(plan_for(m, 60, 101, options).summary(), testing::ContainsRegex("[02468] tiles"));
  }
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
