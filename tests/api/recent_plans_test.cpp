// Plans are found again by the described problem, and only where planning would give the same.
#include <gmock/gmock.h>

#include "api/recent_products.hpp"
#include "support/draw.hpp"

namespace tilemul::test {
namespace {

std::size_t plans_made() { return RecentProducts::of_this_thread()->plans.made(); }

TEST(RecentPlans, InferenceIsPlannedOnceWhateverItsNumbers) {
  Random random(1);
  const Tensor x = Tensor(Type::f32, {3, 11, 96}).randomize(random);
  const Tensor codes = Tensor(Type::i4, {3, 96, 53}).randomize(random);
  const Tensor scales = Tensor(Type::f16, {3, 3, 53}).randomize(random);
  const Tensor c(Type::bf16, {3, 11, 53});
  const std::size_t before = plans_made();
  for (const int number : {2, 3, 5}) {
    const Quantized w(codes, {scales.view(), number, {32, 1}});
    const Options options{
        .alpha = 1.0 / number, .post_ops = {clip(-number, number)}, .precision = Precision::int8};
    const Tensor expected = expected_product(x, w, c, options);
    matmul(x, w, c, options);
    EXPECT_EQ(c.difference_from(expected), "");
  }
  EXPECT_EQ(plans_made(), before + 1);
}

TEST(RecentPlans, TheOldestGivesWay) {
  RecentPlans plans;
  const auto plan = [&](Index n) {
    const ConstView b(nullptr, Type::i8, {40, n});
    const Product product(ConstView(nullptr, Type::i8, {5, 40}), b,
                          View(nullptr, Type::i32, {5, n}), {}, request_for({}, settings()), false,
                          &plans);
    return plans.made();
  };
  for (Index n = 1; n <= Index{RecentPlans::capacity}; ++n) plan(n);
  EXPECT_EQ(plan(1), RecentPlans::capacity);
  EXPECT_EQ(plan(1000), RecentPlans::capacity + 1);
  EXPECT_EQ(plan(2), RecentPlans::capacity + 1);
  EXPECT_EQ(plan(1), RecentPlans::capacity + 2);
}

using Properties = std::array<Index, 11>;

Options epilogue_for(const Properties& is, const ConstView& per_column) {
  Options options{.alpha = is[4] == 1 ? 2.0 : 1.0, .beta = is[5] == 1 ? 1.0 : 0.0};
  if (is[6] > 1)
    options.bias = ConstView(nullptr, is[6] == 2 || is[2] == 3 ? Type::f32 : Type::i32, {48});
  if (is[7] > 1) options.post_ops = {relu(is[7] == 2 ? 0 : 0.1)};
  if (is[8] > 1) options.out_scale = is[8] == 2 ? Parameter(2) : Parameter(per_column);
  return options;
}

// One shape, whose other properties change one at a time, so that a key which lacked one would fit.
TEST(RecentPlans, AFoundPlanIsTheOneThatWouldBeMade) {
  Random random(2);
  const Tensor per_column = Tensor(Type::f32, {1, 48}).fill(2);
  const Tensor per_group = Tensor(Type::f32, {2, 48}).fill(2);
  const Tensor zero_points = Tensor(Type::u8, {2, 48}).fill(3);
  RecentPlans plans;
  Properties is{};
  constexpr std::size_t rounds = 3000;
  for (std::size_t round = 0; round < rounds; ++round) {
    is[between(random, 0, std::ssize(is) - 1)] = between(random, 0, 3);
    const ConstView codes(nullptr, is[0] < 2 ? Type::u8 : Type::bf16, {40, 64});
    Quantization of_a;
    if (is[1] == 1 && is[0] < 2) of_a.zero_point = 5;
    Quantization of_b{.block = {32, 1}};
    if (is[2] > 1) of_b.scale = is[2] == 2 ? per_column.view() : per_group.view();
    if (is[3] > 1) of_b.zero_point = is[3] == 2 ? Parameter(1) : Parameter(zero_points.view());
    const Options options = epilogue_for(is, per_column.view());
    const View rows(nullptr, std::array{Type::f32, Type::i32, Type::bf16, Type::i8}[is[9]],
                    {40, 48});
    const View c = is[10] == 1 ? View(nullptr, rows.type(), {48, 40}).transposed() : rows;
    const Quantized a(codes, of_a);
    const Quantized b(ConstView(nullptr, Type::i8, {64, 48}), of_b);
    const auto facts = [&](RecentPlans* recent) {
      const Product product(a, b, c, options, request_for(options, settings()), false, recent);
      const cpu::Plan& plan = product.plan();
      return text(product.summary(), plan.workspace.total, int{plan.is_direct}, int{plan.is_bare},
                  plan.workspace.finish_bytes, plan.workspace.a.terms);
    };
    ASSERT_EQ(facts(&plans), facts(nullptr));
  }
  EXPECT_LT(plans.made(), rounds * 3 / 4);
}

}  // namespace
}  // namespace tilemul::test
