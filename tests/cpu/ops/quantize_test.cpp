// `quantize`, and plans that run on new scales. Each format's rule is tested from the command line.
#include <gmock/gmock.h>

#include <cmath>

#include "format/matrix.hpp"
#include "support/draw.hpp"

namespace tilemul::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Quantize, NoValueMovesByMoreThanHalfAStepInAnyLayoutOrBlock) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Sizes sizes =
        any_sizes(random, between(random, 1, one_of<Index>(random, {70, 1300})), 30'000);
    const Dims shape = one_in(random, 2) ? Dims{2, sizes.m, sizes.k} : Dims{2, sizes.k, sizes.m};
    const Tensor values =
        any_tensor(random, one_of(random, {Type::f32, Type::f16, Type::bf16}), shape);
    const Block block{one_of<Index>(random, {1, 3, 32, 5000}),
                      one_of<Index>(random, {1, 3, 32, 600, 5000})};
    const Type type = any_operand_type(random, true);
    const Quantized made = quantize(values, type, {.block = block});
    Drawer drawer(random);
    const ConstView other = drawer.in_any_layout(values);
    const std::vector<double> back = values_of(made);
    ASSERT_EQ(back, values_of(one_in(random, 2) ? quantize(pack(other), type, {.block = block})
                                                : quantize(other, type, {.block = block})));

    const Tensor ones = Tensor(Type::f32, shape).fill(1);
    const std::vector<double> steps =
        values_of(Quantized(ones, {.scale = made.quantization().scale, .block = block}));
    const std::vector<double> given = values.values();
    for (std::size_t at = 0; at < given.size(); ++at) {
      ASSERT_LE(std::fabs(back[at] - given[at]), 0.5001 * steps[at]) << describe_view(made);
      ASSERT_LE(steps[at], 2.01 / (traits(type).largest - traits(type).lowest() - 1));
    }
  }
}

TEST(Quantize, ShortDenseRowsGiveWhatPaddedOnesDo) {
  Random random(4);
  for (const Index columns : {3, 6, 16, 32}) {
    const Dims shape{2, 700, columns};
    const Tensor dense = Tensor(Type::f32, shape).randomize(random);
    const std::vector<double> values = dense.values();
    const Index stride = 4 * (columns + 1);
    const Tensor padded(Type::f32, shape, {{700 * stride, stride, 4}});
    padded.fill([&](Index at) { return values[at]; });
    for (const Type type : {Type::i8, Type::u8, Type::u4}) {
      for (const Index group : {3, 16}) {
        const QuantizeOptions options{.group_size = group, .axis = -1};
        EXPECT_EQ(values_of(quantize(dense, type, options)),
                  values_of(quantize(padded, type, options)))
            << columns << " columns in groups of " << group;
      }
    }
  }
}

TEST(Quantize, ZerosTinyValuesAndEmptyMatrices) {
  for (const char* format : {"i8", "u8", "i4", "u4", "e4m3", "hif8", "mxfp4", "mxfp8", "nvfp4"}) {
    EXPECT_THAT(values_of(quantize(Tensor(Type::f32, {33, 2}).fill(0), format)), testing::Each(0));
    EXPECT_THAT(values_of(quantize(Tensor(Type::f32, {33, 2}).fill(1e-44), format)),
                testing::Each(testing::DoubleNear(0, 1e-43)));
    EXPECT_EQ(pack(quantize(Tensor(Type::f32, {0, 3}), format)).shape(), Dims(0, 3));
  }
  EXPECT_THAT(
      values_of(
          *quantize(Tensor(Type::f32, {4, 1}).fill(0), Type::i8).quantization().scale.tensor()),
      ElementsAre(1));
}

TEST(Quantize, BadInputIsNamed) {
  const Tensor values = Tensor(Type::f32, {4, 4}).fill(1);
  const auto refused = [](const ConstView& input, const char* format,
                          const QuantizeOptions& options, const char* cause) {
    EXPECT_THAT([&] { quantize(input, format, options); },
                testing::ThrowsMessage<Error>(HasSubstr(cause)));
  };
  refused(values, "f16", {}, "cannot be quantized to f16");
  refused(values, "q4_k", {}, "'q4_k' is unknown");
  refused(values, "i4", {.group_size = 0}, "at least 1");
  refused(values, "i4", {.axis = -3}, "axis is -3");
  refused(values, "i4", {.group_size = 2, .block = Block{}}, "keep one");
  refused(values, "mxfp4", {.group_size = 16}, "for each 32");
  refused(values, "i8", {.scale_type = Type::i8}, "scale_type is i8");
  refused(Tensor(Type::f32, {4}), "i8", {}, "needs a matrix");
  refused(Tensor(Type::i8, {4, 4}), "i4", {}, "values is i8");
  refused(Tensor(Type::f32, {2, 1}).fill({1, -NAN}), "i8", {}, "NaN");
  refused(Tensor(Type::f32, {1, 2}).fill({INFINITY, 1}), "nvfp4", {}, "infinity");
  refused(Tensor(Type::f32, {1, 1}).fill(1e6), "i4", {}, "set scale_type to f32");
}

TEST(Quantize, APlanRunsOnNewScalesZeroPointsAndPostOpTensors) {
  const auto shape_of = [](Type type) { return ConstView(nullptr, type, {1, 1}); };
  const Plan plan(Quantized(shape_of(Type::u8), {shape_of(Type::f32), shape_of(Type::u8)}),
                  Quantized(shape_of(Type::i8), {.scale = 2, .global_scale = shape_of(Type::f32)}),
                  View(nullptr, Type::f32, {1, 1}),
                  {.post_ops = {select(shape_of(Type::u8), shape_of(Type::f32)), add(1),
                                mul(shape_of(Type::f32))},
                   .out_scale = shape_of(Type::f32)});
  const std::array<std::uint8_t, 3> bytes{0, 3, 10};
  const std::array<float, 3> floats{0.5, 5, 7};
  float c = 0;
  for (const std::size_t condition : {0, 1}) {
    const std::array<const void*, 3> operands{&bytes[condition], &floats[2], &floats[1]};
    plan.run({.a = &bytes[2],
              .b = &bytes[1],
              .c = &c,
              .a_quantization = {floats.data(), &bytes[1]},
              .b_quantization = {.global_scale = &floats[1]},
              .post_ops = operands,
              .out_scale = floats.data()});
    EXPECT_EQ(c, ((condition == 1 ? (10 - 3) * 3 * 0.5 * 2 * 5 : 7) + 1) * 5 / 0.5);
  }
}

TEST(Quantize, VectorsAndTheUsualResultType) {
  const std::array<std::uint8_t, 2> pairs{0x21, 0xF3};
  const ConstView vector(pairs.data(), Type::i4, {3});
  const Tensor scalar(Type::i32, {});
  matmul(vector, Quantized(vector, {.zero_point = 1}), scalar);
  EXPECT_THAT(scalar.values(), ElementsAre(8));
  const Tensor floats = Tensor(Type::f16, {3}).fill({127, 1, 2});
  matmul(floats, vector, scalar, {.precision = Precision::int8});
  EXPECT_THAT(scalar.values(), ElementsAre(135));

  EXPECT_EQ(result_type(vector, Quantized(vector, {.zero_point = 1}), {}), Type::i32);
  EXPECT_EQ(result_type(vector, Quantized(vector, {.scale = 1}), {}), Type::f32);
  EXPECT_EQ(result_type(vector, vector, {.post_ops = {relu()}}), Type::f32);
  EXPECT_EQ(result_type(floats, vector, {.precision = Precision::int8}), Type::f16);
  EXPECT_EQ(result_type(Type::e4m3, Type::e4m3), Type::f32);
  EXPECT_EQ(result_type(Type::i8, Type::bf16), Type::f32);
}

}  // namespace
}  // namespace tilemul::test
