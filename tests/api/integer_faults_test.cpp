// Faults that other libraries shipped in integer and 8-bit float products, each with its answer.
#include <gmock/gmock.h>

#include <cmath>

#include "support/product.hpp"

namespace tilemul::test {
namespace {

using testing::Each;
using testing::ElementsAre;

class IntegerFaults : public OnEachIsa {
 protected:
  /// The values of C, which must not depend on packing or on sharing K out.
  static std::vector<double> product(const ConstView& a, const ConstView& b, Type type = Type::i32,
                                     Options options = {}) {
    const Tensor c(type, result_shape(a.shape(), b.shape()));
    multiply(a, b, c, options);
    options.schedule = Schedule::stream_k;
    options.threads = 5;
    const Tensor again(type, c.view().shape());
    multiply(a, pack(b), again, options);
    EXPECT_EQ(again.difference_from(c), "");
    return c.values();
  }
};

TEST_P(IntegerFaults, EdgesStayInsideTheirOperands) {
  Random random(1);
  for (Index shape = 0; shape < Index{17} * 17; ++shape) {
    for (const Index k : {1, 7, 9, 33}) {
      const auto guarded = [&](Type type, const Dims& sizes) {
        const Dims strides = one_in(random, 2) ? column_major(type, sizes).strides : Dims{};
        return Tensor(type, sizes, {strides, one_of(random, {Guard::after, Guard::before})})
            .fill(1);
      };
      const Index m = (shape / 17) + 1;
      const Index n = (shape % 17) + 1;
      const Tensor c = guarded(Type::i32, {m, n});
      multiply(guarded(Type::u8, {m, k}), guarded(one_of(random, {Type::i8, Type::i4}), {k, n}), c);
      ASSERT_THAT(c.values(), Each(k));
    }
  }
}

TEST_P(IntegerFaults, PairsDoNotClipAt16Bits) {
  for (const Index m : {1, 4, 40}) {
    EXPECT_THAT(product(Tensor(Type::u8, {m, 2}).fill(255), Tensor(Type::i8, {2, 17}).fill(127)),
                Each(64'770));
  }
}

TEST_P(IntegerFaults, TheLowestCodeBreaksNoShortcut) {
  EXPECT_THAT(product(Tensor(Type::i8, {1, 16}).fill(-128), Tensor(Type::i8, {16, 1}).fill(-128)),
              Each(262'144));
  for (const Index m : {1, 40}) {
    const Tensor a = Tensor(Type::i8, {m, 96}).fill(-128);
    EXPECT_THAT(product(a, Tensor(Type::u4, {96, 33}).fill(15)), Each(-128 * 15 * 96));
    EXPECT_THAT(product(a, Tensor(Type::i4, {96, 33}).fill(7)), Each(-128 * 7 * 96));
  }
}

TEST_P(IntegerFaults, ASumNeverPassesThroughAFloat) {
  const Tensor a = Tensor(Type::i8, {2, 1041}).fill(127);
  EXPECT_THAT(product(a, a.view().transposed()), Each(16'790'289));
  EXPECT_THAT(product(a, a.view().transposed(), Type::f64), Each(16'790'289));
  for (const Type type : {Type::i32, Type::i8}) {
    const Tensor bias = Tensor(type, {2}).fill(2);
    EXPECT_THAT(product(a, a.view().transposed(), Type::i32, {.bias = bias.view()}),
                Each(16'790'291));
  }
  EXPECT_THAT(product(a, a.view().transposed(), Type::i32, {.out_zero_point = 2}),
              Each(16'790'291));
  const Tensor c = Tensor(Type::i32, {2, 2}).fill(100'000'002);
  multiply(a, a.view().transposed(), c, {.beta = 1});
  EXPECT_THAT(c.values(), Each(116'790'291));
}

TEST_P(IntegerFaults, ACodeLessItsZeroPointMayLeave8Bits) {
  const Tensor a = Tensor(Type::u8, {1, 3}).fill({0, 255, 200});
  const Tensor b = Tensor(Type::i8, {3, 2}).fill({127, -128, 5, 0, -128, 127});
  EXPECT_THAT(product(Quantized(a, {.zero_point = 255}), Quantized(b, {.zero_point = -128})),
              ElementsAre(-65'025, -14'025));
}

TEST_P(IntegerFaults, EachRowMayHaveAZeroPoint) {
  const Tensor a = Tensor(Type::u8, {2, 2}).fill({12, 7, 20, 25});
  const Tensor zero_points = Tensor(Type::u8, {2, 1}).fill({10, 20});
  EXPECT_THAT(product(Quantized(a, {.zero_point = zero_points.view()}),
                      Tensor(Type::i8, {2, 2}).fill({1, 2, 3, 4})),
              ElementsAre(-7, -8, 15, 20));
}

TEST_P(IntegerFaults, SumsGrowPast32BitsAndThenSaturate) {
  for (const Index k : {14'640, 16'384, 70'001}) {
    const Tensor codes = Tensor(Type::u8, {20, k}).fill(255);
    const Quantized a(codes, {.zero_point = -128});
    const Quantized b(codes.view().transposed(), {.zero_point = -128});
    EXPECT_THAT(product(a, b, Type::f64), Each(383.0 * 383 * real(k)));
    EXPECT_THAT(product(a, b), Each(2'147'483'647));
  }
}

TEST_P(IntegerFaults, ASumMayLeave32BitsAndComeBack) {
  constexpr Index half = 140'000;
  const Tensor b =
      Tensor(Type::i8, {(2 * half) + 1, 1}).fill([](Index k) { return k < half ? -127 : 127; });
  EXPECT_THAT(product(Tensor(Type::u8, {1, (2 * half) + 1}).fill(255), b), Each(255 * 127));
}

TEST_P(IntegerFaults, AnI32BiasJoinsTheSumBeforeTheScale) {
  const Tensor a = Tensor(Type::i8, {1, 2}).fill(3);
  const Quantized half(a, {.scale = 0.5});
  const auto with_bias = [&](Type type) {
    const Tensor bias = Tensor(type, {1}).fill(10);
    return product(half, a.view().transposed(), Type::f32, {.bias = bias.view()});
  };
  EXPECT_THAT(with_bias(Type::i32), ElementsAre(14));
  EXPECT_THAT(with_bias(Type::f32), ElementsAre(19));
  const Tensor scales = Tensor(Type::f32, {1, 2}).fill(0.5);
  const Tensor c(Type::i32, {1, 1});
  EXPECT_THAT(
      [&] {
        multiply(Quantized(a, {.scale = scales.view()}), a.view().transposed(), c,
                 {.bias = c.view()});
      },
      testing::ThrowsMessage<Error>(testing::HasSubstr("give a float bias")));
}

TEST_P(IntegerFaults, Fp8IsRoundedOnce) {
  for (const Type sums : {Type::f32, Type::f64}) {
    const Tensor one = Tensor(sums, {1, 1}).fill(1);
    const Tensor values = Tensor(sums, {1, 3}).fill({1.31640625, 464, 465});
    EXPECT_THAT(product(one, values, Type::e4m3), ElementsAre(1.375, 448, 448));
    EXPECT_THAT(product(one, values, Type::e4m3, {.saturate = false}),
                ElementsAre(1.375, 448, testing::IsNan()));
  }
}

TEST_P(IntegerFaults, EveryNarrowCodeReachesEveryKindOfKernel) {
  for (const Type type :
       {Type::e4m3, Type::e5m2, Type::hif8, Type::e2m1, Type::i8, Type::u8, Type::i4, Type::u4}) {
    // Column n holds code n in one row, so no NaN hides another code.
    const Tensor bytes = Tensor(Type::u8, {272, 256}).fill([](Index at) {
      return at / 256 == at % 256 % 13 ? real(at % 256) : 0;
    });
    const ConstView codes(bytes.view().data(), type, {272, 256}, ByteStrides({256, 1}));
    for (const Index m : {1, 2, 5, 70}) {
      const Tensor a = Tensor(Type::f32, {m, 272}).fill(1);
      const Tensor c(Type::f32, {m, 256});
      const std::string plan = multiply(a, pack(codes), c);
      EXPECT_EQ(c.difference_from(expected_product(a, codes, c)), "") << plan;
    }
  }
}

TEST_P(IntegerFaults, PaddingMeetsNoInfiniteScale) {
  const Tensor codes = Tensor(Type::i8, {259, 3}).fill(1);
  const Tensor scales = Tensor(Type::f32, {2, 1}).fill({1, INFINITY});
  for (const Index m : {1, 5, 70}) {
    EXPECT_THAT(product(Tensor(Type::f32, {m, 259}).fill(1),
                        Quantized(codes, {.scale = scales.view(), .block = {256, 1}}), Type::f32),
                Each(INFINITY));
  }
}

TEST_P(IntegerFaults, PrecisionInt8KeepsANanToItsRow) {
  const Tensor a = Tensor(Type::f32, {3, 40}).fill([](Index at) { return at == 47 ? -NAN : 127; });
  EXPECT_THAT(
      product(a, Tensor(Type::i4, {40, 1}).fill(2), Type::f32, {.precision = Precision::int8}),
      ElementsAre(10'160, testing::IsNan(), 10'160));
}

TILEMUL_ON_EACH_ISA(IntegerFaults, floats_and_integers);

}  // namespace
}  // namespace tilemul::test
