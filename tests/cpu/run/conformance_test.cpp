// Whole products of wide floats on every instruction set equal the reference, bit for bit.
#include <gmock/gmock.h>

#include <cmath>
#include <optional>

#include "base/text.hpp"
#include "reference/error_bound.hpp"
#include "reference/reference.hpp"
#include "support/draw.hpp"

namespace tilemul::test {
namespace {

using testing::HasSubstr;

Type any_type(Random& random) {
  return one_in(random, 2) ? Type::f32 : all_types[between(random, 0, all_types.size() - 1)];
}

/// Now and then packed, the right way for its side or the wrong way.
std::optional<Packed> maybe_packed(Random& random, const ConstView& operand) {
  if (!one_in(random, 4)) return std::nullopt;
  return one_in(random, 2) ? pack(operand) : pack(operand.transposed()).transposed();
}

/// Draws everything but the sizes, and returns what differs from the reference.
std::string check_product(const cpu::Isa& isa, Random& random, Sizes sizes, const Dims& batch) {
  const Tensor a =
      any_tensor(random, any_type(random), broadcastable(random, batch, sizes.m, sizes.k));
  const Tensor b =
      any_tensor(random, any_type(random), broadcastable(random, batch, sizes.k, sizes.n));
  const Dims shape = result_shape(a.view().shape(), b.view().shape());
  const Tensor c = any_tensor(random, any_type(random), shape, true);
  Dims bias_shape = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (one_in(random, 2)) bias_shape[axis] = 1;
  }
  const Tensor bias = any_tensor(random, any_type(random), bias_shape);

  ReverseExecutor reverse;
  Options options{.alpha = one_of(random, {1.0, 1.0, -0.3}),
                  .beta = one_of(random, {0.0, 0.0, 1.0, 0.7}),
                  .precision = one_in(random, 5) ? Precision::tf32 : Precision::full};
  draw_scheduling(random, options, reverse);
  if (one_in(random, 2)) options.bias = one_in(random, 6) ? c.view() : bias.view();
  const Tensor expected = expected_product(a, b, c, options);

  const std::optional<Packed> packed_a = maybe_packed(random, a);
  const std::optional<Packed> packed_b = maybe_packed(random, b);
  const ConstView left = packed_a ? ConstView(*packed_a) : ConstView(a.view());
  const ConstView right = packed_b ? ConstView(*packed_b) : ConstView(b.view());
  const std::string plan = multiply_anyhow(isa, random, left, right, c, options);
  const std::string difference = c.difference_from(expected);
  if (difference.empty()) return "";
  return text(difference, ": ", describe_view(left), describe_view(right), describe_view(c), plan);
}

using Conformance = OnEachIsa;

TEST_P(Conformance, ShallowProducts) {
  EXPECT_TRUE(for_random_products(8, [](Random& random) {
    return check_product(isa(), random, any_sizes(random, between(random, 0, 70), 200'000), {});
  }));
}

TEST_P(Conformance, AroundChunkBorders) {
  EXPECT_TRUE(for_random_products(4, [](Random& random) {
    const auto k = one_of<Index>(random, {255, 256, 257, 513, between(random, 258, 2500)});
    return check_product(isa(), random, any_sizes(random, k, 2'000'000), {});
  }));
}

TEST_P(Conformance, AroundSpanBorders) {
  EXPECT_TRUE(for_random_products(1, [](Random& random) {
    const auto k = one_of<Index>(random, {16'384, 16'385, 40'000});
    return check_product(isa(), random, any_sizes(random, k, 1'500'000), {});
  }));
}

TEST_P(Conformance, BroadcastBatches) {
  EXPECT_TRUE(for_random_products(4, [](Random& random) {
    Dims batch;
    Index items = 1;
    for (Index axes = between(random, 1, one_of<Index>(random, {2, max_rank - 2})); axes > 0;
         --axes) {
      batch.push_back(between(random, one_in(random, 40) ? 0 : 1, items > 12 ? 1 : 4));
      items *= batch[batch.rank() - 1];
    }
    const auto k = one_of<Index>(random, {1, 7, 33, 300, 600});
    return check_product(isa(), random, any_sizes(random, k, 40'000), batch);
  }));
}

TEST_P(Conformance, ProductsOfManyBlocks) {
  Random random(1);
  for (const Sizes sizes : {Sizes{1100, 40, 260},
                            {230, 290, 300},
                            {7, 2100, 530},
                            {20, 4200, 70},
                            {2100, 3, 300},
                            {400, 1100, 9},
                            {1, 5000, 270},
                            {40, 530, 520}}) {
    for (int product = 0; product < 4; ++product)
      EXPECT_EQ(check_product(isa(), random, sizes, {}), "");
  }
}

TEST_P(Conformance, DeepBlocksOfFloatsThatAreFetchedAhead) {
  // Small caches make a product large, and the last block of columns is ragged.
  Random random(7);
  cpu::Tuning tuning = cpu::machine().tuning;
  tuning.caches = {2 * kibibyte, 64 * kibibyte, mebibyte};
  const auto pick = [](std::span<const cpu::Choice> choices) {
    return std::optional(*std::ranges::find(choices, cpu::Nest::deep_blocks, &cpu::Choice::nest));
  };
  for (const Type type : {Type::f32, Type::f64}) {
    for (const Index k : {300, 523}) {
      const Tensor a = Tensor(type, {35, k}).randomize(random);
      const Tensor b = Tensor(type, {k, 203}).randomize(random);
      const Tensor c(type, {35, 203});
      const std::string plan = multiply_by_choice(isa(), tuning, a, b, c, {.threads = 1}, pick);
      EXPECT_THAT(plan, HasSubstr("deep blocks"));
      EXPECT_EQ(c.difference_from(expected_product(a, b, c)), "") << plan;
    }
  }
}

TEST_P(Conformance, StreamKForOddWorkerCounts) {
  Random random(2);
  for (const Index k : {192, 1000, 4097}) {
    const Tensor a = Tensor(Type::f32, {129, k}).randomize(random);
    const Tensor b = Tensor(Type::f32, {k, 257}).randomize(random);
    const Tensor expected = expected_product(a, b, Tensor(Type::f32, {129, 257}));
    for (const int workers : {1, 2, 3, 7, 82, 132}) {
      const Tensor c(Type::f32, {129, 257});
      const std::string plan =
          multiply(a, b, c, {.schedule = Schedule::stream_k, .threads = workers});
      EXPECT_EQ(c.difference_from(expected), "") << plan;
    }
  }
}

TEST_P(Conformance, AWholeTileDoesNotTakeTheBOfAPiece) {
  // B is one block, of which a worker stages only a part for its piece of the shared tile.
  Random random(6);
  const Tensor a = Tensor(Type::f32, {2100, 600}).randomize(random);
  const Tensor b =
      Tensor(Type::f32, {600, 32}, column_major(Type::f32, {600, 32})).randomize(random);
  const Tensor c(Type::f32, {2100, 32});
  const Tensor expected = expected_product(a, b, c);
  for (const cpu::Tuning& tuning : cpu::tuning_rows()) {
    const std::string plan =
        multiply_on(isa(), tuning, a, b, c, {.schedule = Schedule::stream_k, .threads = 2});
    EXPECT_EQ(c.difference_from(expected), "") << plan;
  }
}

TEST_P(Conformance, EveryCutInsideASpan) {
  Random random(3);
  const Tensor a = Tensor(Type::f32, {3, 40'000}).randomize(random);
  const Tensor b = Tensor(Type::f32, {40'000, 5}).randomize(random);
  const Tensor expected = expected_product(a, b, Tensor(Type::f32, {3, 5}));
  ReverseExecutor reverse;
  for (int workers = 2; workers <= 132; ++workers) {
    const Tensor c(Type::f32, {3, 5});
    const std::string plan = multiply(
        a, b, c, {.schedule = Schedule::stream_k, .threads = workers, .executor = &reverse});
    EXPECT_THAT(plan, HasSubstr("(1 shared"));
    EXPECT_EQ(c.difference_from(expected), "") << plan;
  }
}

TEST_P(Conformance, ASharedTileMayFallToOneWorker) {
  // With 66 tiles of 65 chunks on 67 workers, the last range is exactly the last tile.
  Random random(5);
  const Tensor a = Tensor(Type::f32, {66, 1, 16'385}).randomize(random);
  const Tensor b = Tensor(Type::f32, {66, 16'385, 1}).randomize(random);
  const Tensor c(Type::f32, {66, 1, 1});
  const std::string plan = multiply(a, b, c, {.schedule = Schedule::stream_k, .threads = 67});
  EXPECT_THAT(plan, HasSubstr("(66 shared"));
  EXPECT_EQ(c.difference_from(expected_product(a, b, c)), "") << plan;
}

TEST_P(Conformance, HugeDepthRunsInRounds) {
  // Tiny caches shrink the budget for partial sums.
  // Every row of A is the same, and every column of B, which keeps the reference cheap.
  constexpr Index k = (Index{3} << 20) + 777;
  Random random(4);
  const Tensor a = Tensor(Type::f32, {1, k}).randomize(random);
  const Tensor b = Tensor(Type::f32, {k, 1}).randomize(random);
  const double sum = expected_product(a, b, Tensor(Type::f32, {1, 1})).values()[0];
  const Tensor c(Type::f32, {6, 16});
  cpu::Tuning tuning = cpu::machine().tuning;
  tuning.caches = {2 * kibibyte, 2560, mebibyte};
  const std::string plan =
      multiply_on(isa(), tuning, ConstView(a.view().data(), Type::f32, {6, k}, {0, 1}),
                  ConstView(b.view().data(), Type::f32, {k, 16}, {1, 0}), c,
                  {.schedule = Schedule::stream_k, .threads = 2});
  EXPECT_THAT(plan, HasSubstr("rounds"));
  EXPECT_THAT(c.values(), testing::Each(sum)) << plan;
}

TEST_P(Conformance, RepeatableTinyProductsAreExactOnSmallIntegers) {
  Random random(1);
  const auto small = [&](Index) { return static_cast<double>(between(random, -9, 9)); };
  const Tensor bias = Tensor(Type::f32, {3}).fill(small);
  const Options options{.alpha = 2, .bias = bias.view(), .determinism = Determinism::repeatable};
  for (const Index k : {32, 67, 256}) {
    const Tensor b = Tensor(Type::f32, {k, 3}, column_major(Type::f32, {k, 3})).fill(small);
    const Tensor a = Tensor(Type::f32, {2, k}, column_major(Type::f32, {2, k})).fill(small);
    const Tensor c(Type::f32, {2, 3});
    const std::string plan = multiply(a, b, c, options);
    EXPECT_EQ(c.difference_from(expected_product(a, b, c, options)), "") << plan;
  }
}

TEST_P(Conformance, RepeatableIsWithinTheBoundAndRepeats) {
  EXPECT_TRUE(for_random_products(1, [](Random& random) -> std::string {
    const Sizes sizes = any_sizes(random, one_of<Index>(random, {64, 777, 4099, 20'000}), 400'000);
    const Type type = any_type(random);
    const Type sums = accumulator_of(type, type);
    const Dims b_shape{sizes.k, sizes.n};
    const auto positive = [&](Index) { return std::uniform_real_distribution()(random); };
    const Tensor a = Tensor(type, {sizes.m, sizes.k}).fill(positive);
    const Tensor b = Tensor(type, b_shape, column_major(type, b_shape)).fill(positive);
    const Tensor first(sums, {sizes.m, sizes.n});
    const Tensor second = first.clone();
    ReverseExecutor reverse;
    Options options{.determinism = Determinism::repeatable,
                    .schedule = one_of(random, {Schedule::automatic, Schedule::stream_k}),
                    .threads = static_cast<int>(between(random, 1, 9))};
    const std::string plan = multiply(a, b, first, options);
    options.executor = &reverse;
    multiply(a, b, second, options);

    // All products are positive, so the sum of their magnitudes is the sum itself.
    const double tolerance = 2 * reference::error_factor(sums, sizes.k);
    const bool close = std::ranges::equal(
        first.values(), expected_product(a, b, first).values(),
        [&](double got, double wanted) { return std::fabs(got - wanted) <= tolerance * wanted; });
    return close ? first.difference_from(second) : "outside the bound: " + plan;
  }));
}

TILEMUL_ON_EACH_ISA(Conformance, floats);

}  // namespace
}  // namespace tilemul::test
