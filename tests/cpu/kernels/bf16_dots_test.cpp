// The bf16 dot instructions round in their own way. Their results stay within the error bound, and
// depend on nothing but the values.
#include <gmock/gmock.h>

#include "api/brgemm.hpp"
#include "api/grouped_matmul.hpp"
#include "api/product.hpp"
#include "base/text.hpp"
#include "models/tiles.hpp"
#include "reference/reference.hpp"
#include "support/draw.hpp"

namespace tilemul::test {
namespace {

using testing::HasSubstr;

constexpr Options invariant{.determinism = Determinism::invariant};

bool takes_dot_instructions(const std::string& plan) {
  return plan.find("bf16 words bf16") != std::string::npos ||
         plan.find("bf16 rows bf16") != std::string::npos ||
         plan.find("bf16 columns bf16") != std::string::npos;
}

Tensor any_bf16(Random& random, const Dims& shape) { return any_tensor(random, Type::bf16, shape); }

using Bf16Dots = OnEachIsa;

TEST_P(Bf16Dots, StayWithinTheBoundAndKeepTheirBits) {
  EXPECT_TRUE(for_random_products(2, [](Random& random) -> std::string {
    const auto k = one_of<Index>(random, {between(random, 1, 70), between(random, 250, 1100),
                                          one_in(random, 8) ? 16'385 : 256});
    const auto [m, n, depth] = any_sizes(random, k, 1'000'000);
    const Tensor a = any_bf16(random, {m, k});
    const Tensor b = any_bf16(random, {k, n});
    const Tensor first(Type::f32, {m, n});
    const std::string plan = multiply(a, b, first, invariant);
    if (m == 0 || n == 0) return "";
    if (!takes_dot_instructions(plan)) return "another kernel ran: " + plan;
    const Index chain = std::min<Index>(k, 256) + 64 + 2;
    if (const CheckReport report = check(first.view(), a, b, {}, {.longest_chain = chain});
        !report) {
      return report.summary() + plan;
    }

    // Any layout, packing, schedule and caches, and a part of the rows.
    Drawer drawer(random);
    const Index rows = between(random, 1, m);
    const auto top = [&](const View& view) {
      return View(view.data(), view.type(), {rows, view.shape()[1]},
                  ByteStrides(view.byte_strides()));
    };
    const auto anyhow = [&](const ConstView& view, std::optional<Packed>& packed) -> ConstView {
      if (one_in(random, 2)) return drawer.in_any_layout(view);
      return packed.emplace(one_in(random, 2) ? pack(view) : pack(view.transposed()).transposed());
    };
    std::array<std::optional<Packed>, 2> packed;
    ReverseExecutor reverse;
    Options options = invariant;
    draw_scheduling(random, options, reverse);
    options.determinism = Determinism::invariant;
    const Tensor second = any_tensor(random, Type::f32, {rows, n}, true);
    const std::string other = multiply_anyhow(isa(), random, anyhow(top(a), packed[0]),
                                              anyhow(b, packed[1]), second, options);
    return second.values() == values_of(top(first)) ? ""
                                                    : text("the bits changed: ", plan, "; ", other);
  }));
}

TEST_P(Bf16Dots, AreExactOnSmallIntegersInEveryShapeOfTile) {
  Random random(1);
  const auto small = [&](Index) { return static_cast<double>(between(random, -9, 9)); };
  for (const Index m : {1, 2, 3, 4, 5, 6, 16, 17, 33, 150}) {
    for (const Index n : {75, 91, 105}) {
      const Tensor a = Tensor(Type::bf16, {m, 301}).fill(small);
      const Tensor b = Tensor(Type::bf16, {301, n}).fill(small);
      const Tensor c(Type::bf16, {m, n});
      const Options options{
          .alpha = 0.5, .post_ops = {relu()}, .determinism = Determinism::invariant};
      multiply(a, pack(b), c, options);
      EXPECT_EQ(c.difference_from(expected_product(a, b, c, options)), "") << m << "x" << n;
    }
  }
}

TEST_P(Bf16Dots, RepeatableSparesARowOrTwoThePacking) {
  Random random(5);
  const auto small = [&](Index) { return static_cast<double>(between(random, -9, 9)); };
  const Options options{.determinism = Determinism::repeatable};
  for (const auto& [m, n] : {std::pair<Index, Index>{1, 70}, {2, 70}, {3, 70}, {70, 2}}) {
    const Tensor a = Tensor(Type::bf16, {m, 301}).fill(small);
    const Tensor b = Tensor(Type::bf16, {301, n}).fill(small);
    for (const Tensor& c :
         {Tensor(Type::f32, {m, n}), Tensor(Type::f32, {m, n}, column_major(Type::f32, {m, n}))}) {
      const std::string plan = multiply(a, b, c, options);
      EXPECT_EQ(takes_dot_instructions(plan), m == 3) << plan;
      EXPECT_EQ(c.difference_from(expected_product(a, b, c)), "") << plan;
      const std::string packed = multiply(a, pack(b), c, options);
      EXPECT_EQ(c.difference_from(expected_product(a, b, c)), "") << packed;
    }
  }
}

TEST_P(Bf16Dots, RepeatableGroupsMayMixKernels) {
  Random random(6);
  const auto small = [&](Index) { return static_cast<double>(between(random, -9, 9)); };
  const Tensor a = Tensor(Type::bf16, {200, 700}).fill(small);
  const Tensor b = Tensor(Type::bf16, {700, 50}).fill(small);
  const std::array<ConstView, 3> weights{b.view(), b.view(), b.view()};
  const Tensor c(Type::f32, {200, 50});
  const Options options{
      .determinism = Determinism::repeatable, .schedule = Schedule::stream_k, .threads = 7};
  run_grouped(a, {weights, true}, std::array<std::int64_t, 3>{1, 3, 200}, c, options,
              request_on(isa(), cpu::machine().tuning, options), nullptr);
  EXPECT_EQ(c.difference_from(expected_product(a, b, c)), "");
}

TEST_P(Bf16Dots, ARaggedOutputBeyondL3HasTheBitsOfOneInTheCache) {
  Random random(21);
  cpu::Tuning small = cpu::machine().tuning;
  small.caches = {16 * kibibyte, 32 * kibibyte, 16 * kibibyte};
  int shallow = 0;
  for (Index k = 33; k <= 97; k += 2) {
    const Index m = between(random, 130, 200);
    const Index n = (2 * k) - 33;
    const Tensor a = Tensor(Type::bf16, {m, k}).randomize(random);
    const Tensor b = Tensor(Type::bf16, {k, n}).randomize(random);
    const Tensor usual(Type::f32, {m, n});
    const Tensor c = usual.clone();
    multiply(a, b, usual, invariant);
    const std::string plan = multiply_on(isa(), small, a, b, c, invariant);
    EXPECT_EQ(c.difference_from(usual), "") << m << "x" << n << "x" << k << "; " << plan;
    shallow += int{plan_on(isa(), small, a, b, c, invariant).blocking.whole != nullptr};
  }
  if (isa().name.ends_with("avx512_bf16")) {
    EXPECT_GE(shallow, 15);
  }
}

TEST_P(Bf16Dots, PortableAvoidsThem) {
  Random random(2);
  const Tensor a = any_bf16(random, {40, 300});
  const Tensor c(Type::f32, {40, 40});
  const ConstView b = a.view().transposed();
  EXPECT_THAT(multiply(a, b, c, {.determinism = Determinism::portable}), HasSubstr("f32 rows"));
  EXPECT_EQ(c.difference_from(expected_product(a, b, c)), "");
}

TEST_P(Bf16Dots, ANanStaysInItsRowAndColumn) {
  const auto nan_at = [](Index place) {
    return [=](Index at) { return at == place ? std::nan("") : 1; };
  };
  const Tensor c(Type::f32, {3, 3});
  multiply(Tensor(Type::bf16, {3, 35}).fill(nan_at(35)),
           Tensor(Type::bf16, {35, 3}).fill(nan_at(104)), c, invariant);
  const auto nan = testing::IsNan();
  EXPECT_THAT(c.values(), testing::ElementsAre(35, 35, nan, nan, nan, nan, 35, 35, nan));
}

TEST_P(Bf16Dots, NanDoesNotLeakThroughPackedPadding) {
  const Tensor a = Tensor(Type::bf16, {32, 33}).fill([](Index at) {
    return at / 33 % 2 == 1 ? std::nan("") : 1;
  });
  const Tensor c(Type::f32, {32, 32});
  multiply(a, pack(Tensor(Type::bf16, {33, 32}).fill(1)), c, invariant);
  const std::vector<double> values = c.values();
  for (Index at = 0; at < std::ssize(values); ++at) EXPECT_EQ(values[at] == 33, at / 32 % 2 == 0);
}

TEST_P(Bf16Dots, BatchReduceHasTheBitsOfTheJoinedProduct) {
  Random random(4);
  const Tensor a = Tensor(Type::bf16, {20, 9, 37}).randomize(random);
  const Tensor b = Tensor(Type::bf16, {9, 37, 50}).randomize(random);
  const Tensor whole(Type::f32, {20, 50});
  const Tensor reduced = whole.clone();
  multiply(View(a.view().data(), Type::bf16, {20, 333}),
           View(b.view().data(), Type::bf16, {333, 50}), whole, invariant);
  const BlockProduct kernel(a.view().permuted({1, 0, 2}), b, reduced,
                            {.determinism = Determinism::invariant}, isa(), cpu::machine().tuning);
  std::vector<std::byte> workspace(kernel.workspace_bytes(9));
  kernel.run(9, at_stride(a.view().data(), a.view().byte_strides()[1]),
             at_stride(b.view().data(), b.view().byte_strides()[0]), reduced.view().data(),
             workspace);
  EXPECT_EQ(reduced.difference_from(whole), "");
}

TEST_P(Bf16Dots, GroupsHaveTheBitsOfSeparateProducts) {
  Random random(3);
  const Tensor a = Tensor(Type::bf16, {200, 300}).randomize(random);
  const Tensor b = Tensor(Type::bf16, {300, 50}).randomize(random);
  const std::array<ConstView, 3> weights{b.view(), b.view(), b.view()};
  const Tensor whole(Type::f32, {200, 50});
  const Tensor grouped = whole.clone();
  multiply(a, b, whole, invariant);
  run_grouped(a, {weights, true}, std::array<std::int64_t, 3>{1, 20, 200}, grouped, invariant,
              request_on(isa(), cpu::machine().tuning, invariant), nullptr);
  EXPECT_EQ(grouped.difference_from(whole), "");
}

TILEMUL_ON_EACH_ISA(Bf16Dots, bf16_dots);

#ifdef TILEMUL_LANE_MODELS
TEST(TileUnit, IsConfiguredOnceForEachTaskAndReleased) {
  const model::TileState& state = model::TileState::current();
  for (const Type type : {Type::bf16, Type::i8}) {
    const Tensor a = Tensor(type, {12, 40, 70}).fill(1);
    const Tensor c(Type::f32, {12, 40, 40});
    ReverseExecutor on_this_thread;
    const int before = state.configurations;
    multiply_on(*model_of_amx(), cpu::machine().tuning, a, a.view().transposed(), c,
                {.determinism = Determinism::invariant, .threads = 1, .executor = &on_this_thread});
    EXPECT_EQ(state.configurations, before + 1);
    EXPECT_FALSE(state.is_configured);
    EXPECT_THAT(c.values(), testing::Each(70));
  }
}
#endif

}  // namespace
}  // namespace tilemul::test
