// The reference against higher precision, and against sums worked by hand.
#include "reference/reference.hpp"
#include "reference/error_bound.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <map>

#include "support/product.hpp"

namespace tilemul::test {
namespace {

/// The f32 sum of a row that is zero except at these k.
double sum_of(const std::map<Index, double>& terms) {
  constexpr Index depth = 40'000;
  const Tensor a = Tensor(Type::f32, {1, depth}).fill([&](Index k) {
    return terms.contains(k) ? terms.at(k) : 0;
  });
  return expected_product(a, Tensor(Type::f32, {depth, 1}).fill(1), Tensor(Type::f32, {1, 1}))
      .values()[0];
}

// Adding 1 to 2^24 is lost in f32, so the two 1s count only if they meet each other first.
constexpr double big = 0x1p24;

TEST(Reference, AChunkIs256Long) {
  EXPECT_EQ(sum_of({{0, big}, {254, 1}, {255, 1}}), big);
  EXPECT_EQ(sum_of({{0, big}, {255, 1}, {256, 1}}), big);
  EXPECT_EQ(sum_of({{0, big}, {256, 1}, {511, 1}}), big + 2);
}

TEST(Reference, ASpanIs64ChunksAddedLeftToRight) {
  EXPECT_EQ(sum_of({{0, big}, {8192, 1}, {16'383, 1}}), big);
  EXPECT_EQ(sum_of({{0, big}, {16'384, 1}, {32'767, 1}}), big + 2);
  EXPECT_EQ(sum_of({{0, big}, {16'384, 1}, {32'768, 1}}), big);
}

TEST(Reference, ProductsAndBetaAreFused) {
  const double x = 1 + 0x1p-20;
  const Tensor a = Tensor(Type::f32, {1, 2}).fill({-1 - 0x1p-19, x});
  const Tensor b = Tensor(Type::f32, {2, 1}).fill({1, x});
  const Tensor c = Tensor(Type::f32, {1, 1}).fill(x);
  EXPECT_EQ(expected_product(a, b, c).values()[0], 0x1p-40);
  EXPECT_EQ(expected_product(a, b.fill({1, 0}), c, {.beta = x}).values()[0], 0x1p-40);
}

TEST(Reference, BiasComesAfterAlphaAndBeforeBeta) {
  const Tensor one = Tensor(Type::f32, {1, 1}).fill(1);
  const Tensor c = Tensor(Type::f32, {1, 1}).fill(big);
  EXPECT_EQ(
      expected_product(one, one, c, {.alpha = big, .beta = -1, .bias = one.view()}).values()[0], 0);
}

TEST(Reference, StaysWithinItsBoundOfALongDoubleSum) {
  Random random(1);
  for (const Type type : all_types) {
    for (const Index depth : {1, 255, 257, 16'385, 40'000}) {
      const Tensor a = Tensor(type, {1, depth}).randomize(random);
      const Tensor b = Tensor(type, {depth, 1}).randomize(random);
      const std::vector<double> left = a.values();
      const std::vector<double> right = b.values();
      long double sum = 0;
      long double magnitude = 0;
      for (Index k = 0; k < depth; ++k) {
        sum += static_cast<long double>(left[k]) * right[k];
        magnitude += std::fabs(left[k] * right[k]);
      }
      const Type sums = accumulator_of(type, type);
      const double got = expected_product(a, b, Tensor(sums, {1, 1})).values()[0];
      EXPECT_LE(std::fabs(got - sum), reference::error_factor(sums, depth) * magnitude);
    }
  }
}

TEST(Reference, BroadcastsLikeNumPy) {
  const Tensor a = Tensor(Type::f16, {2, 1, 1, 2}).fill({1, 2, 3, 4});
  const Tensor b = Tensor(Type::f64, {3, 2, 1}).fill({1, 0, 0, 1, 1, 1});
  const Tensor bias = Tensor(Type::bf16, {3, 1, 1}).fill({10, 20, 30});
  EXPECT_THAT(
      expected_product(a, b, Tensor(Type::f32, {2, 3, 1, 1}), {.bias = bias.view()}).values(),
      testing::ElementsAre(11, 22, 33, 13, 24, 37));
}

}  // namespace
}  // namespace tilemul::test
