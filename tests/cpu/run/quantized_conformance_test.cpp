// Products with narrow types, scales, zero points, post-ops and any layout equal the reference, bit
// for bit, on every instruction set.
#include <gmock/gmock.h>

#include "base/text.hpp"
#include "format/matrix.hpp"
#include "support/dense_case.hpp"
#include "support/draw.hpp"

namespace tilemul::test {
namespace {

/// Draws everything but the sizes, and returns what differs from the reference.
std::string check_quantized(const cpu::Isa& isa, Random& random, Sizes sizes, const Dims& batch) {
  Drawer drawer(random);
  const bool integers = one_in(random, 2);
  const bool quantizes = integers && one_in(random, 3);
  const Type a_type = quantizes ? one_of(random, {Type::f32, Type::f32, Type::bf16, Type::f64})
                                : any_operand_type(random, integers);
  auto a = drawer.operand(a_type, broadcastable(random, batch, sizes.m, sizes.k), -1);
  const auto b = drawer.operand(any_operand_type(random, integers),
                                broadcastable(random, batch, sizes.k, sizes.n), -2);
  const Tensor c = any_tensor(random, any_output_type(random),
                              result_shape(a.plain.shape(), b.plain.shape()), true);
  ReverseExecutor reverse;
  Options options;
  if (quantizes && !a.plain.is_quantized()) options.precision = Precision::int8;
  drawer.draw_epilogue(c, options);
  if (options.bias && options.bias->type() == Type::i32 && refuses_i32_bias(a.plain, b.plain))
    options.bias.reset();
  draw_scheduling(random, options, reverse);
  const auto multiply = [&](const View& target) {
    return multiply_anyhow(isa, random, a.laid_out, b.laid_out, target, options);
  };
  return what_is_wrong(random, a, b, c, options, multiply);
}

using QuantizedConformance = OnEachIsa;

TEST_P(QuantizedConformance, ShallowProducts) {
  EXPECT_TRUE(for_random_products(10, [](Random& random) {
    return check_quantized(isa(), random, any_sizes(random, between(random, 0, 70), 100'000), {});
  }));
}

TEST_P(QuantizedConformance, AroundChunkBorders) {
  EXPECT_TRUE(for_random_products(6, [](Random& random) {
    const auto k = one_of<Index>(random, {255, 256, 257, 512, between(random, 258, 2500)});
    return check_quantized(isa(), random, any_sizes(random, k, 1'000'000), {});
  }));
}

TEST_P(QuantizedConformance, AroundSpanBorders) {
  EXPECT_TRUE(for_random_products(1, [](Random& random) {
    const auto k = one_of<Index>(random, {8193, 16'384, 16'385, 36'000});
    return check_quantized(isa(), random, any_sizes(random, k, 1'000'000), {});
  }));
}

TEST_P(QuantizedConformance, BroadcastBatches) {
  EXPECT_TRUE(for_random_products(6, [](Random& random) {
    Dims batch;
    for (Index axes = between(random, 1, 3); axes > 0; --axes)
      batch.push_back(between(random, 1, 3));
    const auto k = one_of<Index>(random, {1, 7, 64, 300, 600});
    return check_quantized(isa(), random, any_sizes(random, k, 20'000), batch);
  }));
}

TEST_P(QuantizedConformance, ProductsOfManyBlocks) {
  Random random(1);
  for (const Sizes sizes : {Sizes{600, 20, 260},
                            {70, 90, 2300},
                            {7, 1100, 530},
                            {14, 4200, 70},
                            {2100, 3, 300},
                            {1, 4300, 270},
                            {30, 1100, 300}}) {
    for (int product = 0; product < 6; ++product)
      EXPECT_EQ(check_quantized(isa(), random, sizes, {}), "");
  }
}

TEST_P(QuantizedConformance, AsManySharedTilesAsWorkersOrSo) {
  Random random(2);
  for (int product = 0; product < 12; ++product) {
    const Index tiles = between(random, 30, 36);
    const Dims deep{tiles, 1, one_of<Index>(random, {600, 16'385})};
    const Tensor a = Tensor(any_operand_type(random, true), deep).randomize(random);
    const Tensor b = Tensor(any_operand_type(random, product % 2 == 0), deep).randomize(random);
    const Tensor c(Type::f64, {tiles, 1, 1});
    const std::string plan =
        multiply(a, b.view().transposed(), c, {.schedule = Schedule::stream_k, .threads = 33});
    EXPECT_EQ(c.difference_from(expected_product(a, b.view().transposed(), c)), "") << plan;
  }
}

void expect_exact_by_every_choice(const cpu::Isa& isa, const ConstView& a, const ConstView& b) {
  const Dims shape{a.shape()[0], b.shape()[1]};
  const Tensor expected = expected_product(a, b, Tensor(Type::i32, shape));
  for (std::size_t number = 0, count = 1; number < count; ++number) {
    const Tensor c(Type::i32, shape);
    const std::string plan =
        multiply_by_choice(isa, cpu::machine().tuning, a, b, c, {}, [&](auto choices) {
          count = choices.size();
          return choices[number];
        });
    EXPECT_EQ(c.difference_from(expected), "") << plan;
  }
}

TEST_P(QuantizedConformance, EveryChoiceTakesEveryTailOfK) {
  Random random(3);
  for (Index k = 33; k <= 40; ++k) {
    for (const Type type : {Type::i8, Type::u8, Type::i4, Type::u4}) {
      const Tensor a = Tensor(k % 2 == 0 ? Type::i8 : Type::u8, {7, k}).randomize(random);
      const Tensor b = Tensor(type, {k, 70}).randomize(random);
      expect_exact_by_every_choice(isa(), a, b);
    }
  }
}

TEST_P(QuantizedConformance, EveryChoiceTakesRaggedRowsOfBothOperands) {
  Random random(5);
  // A's rows are transposed 64 at a time, and the ends of rows are read from further back.
  for (const Index m : {15, 17, 33, 65, 130}) {
    for (const unsigned layout : {0U, 1U}) {
      const Case given(random, {Type::i8, Type::i8}, m, between(random, 1, 50),
                       between(random, 65, 100), layout);
      expect_exact_by_every_choice(isa(), given.a, given.b);
    }
  }
}

TEST_P(QuantizedConformance, EveryChoiceTakesZeroPointsThatChangeWithinAStep) {
  Random random(4);
  for (const Type type : {Type::i8, Type::u8, Type::i4, Type::u4}) {
    const Tensor codes = Tensor(type, {75, 70}).randomize(random);
    const Tensor zero_points = Tensor(type, {4, 70}).randomize(random);
    expect_exact_by_every_choice(
        isa(), Tensor(Type::i8, {11, 75}).randomize(random),
        Quantized(codes, {.zero_point = zero_points.view(), .block = {21, 1}}));
  }
}

TILEMUL_ON_EACH_ISA(QuantizedConformance, floats_and_integers);

}  // namespace
}  // namespace tilemul::test
