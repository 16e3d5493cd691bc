// `matmul`, `Plan` and `pack` as a user calls them.
#include <gmock/gmock.h>

#include "support/product.hpp"

namespace tilemul::test {
namespace {

using testing::ElementsAre;

TEST(Matmul, MultipliesContainers) {
  const std::vector<float> a{1, 2, 3, 4, 5, 6};
  const std::vector<double> b{1, 0, 0, 1, 1, 1};
  std::vector<Float16> c(4);
  matmul(view(a, {2, 3}), view(b, {3, 2}), view(c, {2, 2}));
  EXPECT_THAT((std::array{to_float(c[0]), to_float(c[1]), to_float(c[2]), to_float(c[3])}),
              ElementsAre(4, 5, 10, 11));
}

TEST(Matmul, VectorsLoseTheirAxis) {
  const Tensor vector = Tensor(Type::f32, {2}).fill({1, 10});
  const Tensor batch = Tensor(Type::f32, {2, 2, 2}).fill({1, 2, 3, 4, 5, 6, 7, 8});
  const Tensor bias = Tensor(Type::f32, {2}).fill({100, 200});
  const Tensor c(Type::f32, {2, 2});
  matmul(vector, batch, c, {.bias = bias.view()});
  EXPECT_THAT(c.values(), ElementsAre(131, 242, 175, 286));
  matmul(batch, vector, c, {.bias = bias.view()});
  EXPECT_THAT(c.values(), ElementsAre(121, 243, 165, 287));
  const Tensor scalar(Type::f32, {});
  matmul(vector, vector, scalar);
  EXPECT_THAT(scalar.values(), ElementsAre(101));
}

TEST(Matmul, ResultTypes) {
  EXPECT_EQ(result_type(Type::f16, Type::f16), Type::f16);
  EXPECT_EQ(result_type(Type::f32, Type::bf16), Type::f32);
  EXPECT_EQ(result_type(Type::bf16, Type::f32), Type::f32);
  EXPECT_EQ(result_type(Type::f16, Type::bf16), Type::f32);
  EXPECT_EQ(result_type(Type::f16, Type::f64), Type::f64);
}

TEST(Matmul, APlanRunsOnNewPointersWithEitherWorkspace) {
  Random random(1);
  const auto make = [&](Type type, const Dims& shape) {
    return Tensor(type, shape).randomize(random);
  };
  const Plan plan(
      make(Type::f16, {9, 600}), pack(make(Type::bf16, {600, 40})), make(Type::f32, {9, 40}),
      {.bias = make(Type::f32, {40}).view(), .schedule = Schedule::stream_k, .threads = 3});
  const Tensor a = make(Type::f16, {9, 600});
  const Tensor b = make(Type::bf16, {600, 40});
  const Tensor bias = make(Type::f32, {40});
  const Packed packed = pack(b);
  std::vector<std::byte> workspace(plan.workspace_bytes(), std::byte{0xFF});
  for (const bool own_workspace : {false, true}) {
    const Tensor c(Type::f32, {9, 40});
    const Tensors tensors{a.view().data(), packed.data(), c.view().data(), bias.view().data()};
    own_workspace ? plan.run(tensors, workspace) : plan.run(tensors);
    EXPECT_EQ(c.difference_from(expected_product(a, b, c, {.bias = bias.view()})), "");
  }
}

TEST(Matmul, PackedWeightsKeepTheirSizeAndOutliveTheirSource) {
  const Packed packed = pack(Tensor(Type::bf16, {128, 48}).fill(2));
  EXPECT_EQ(packed.size_bytes(), 128 * 48 * 2);
  EXPECT_EQ(packed.transposed().shape(), (Dims{48, 128}));
  const Tensor c(Type::f32, {48, 48});
  matmul(packed.transposed(), pack(pack(packed.transposed()).transposed()), c);
  EXPECT_THAT(c.values(), testing::Each(128 * 4));
}

TEST(Matmul, ThePackedLayoutIsPanelsOf16WithPairsForBf16) {
  const Tensor b =
      Tensor(Type::bf16, {3, 17}).fill([](Index at) { return static_cast<double>(at + 1); });
  const Packed packed = pack(b);
  const auto at = [&](int index) {
    return to_float(static_cast<const BFloat16*>(packed.data())[index]);
  };
  EXPECT_THAT((std::array{at(0), at(1), at(2), at(32), at(33), at(64 * 16), at((64 * 16) + 2)}),
              ElementsAre(1, 18, 2, 35, 0, 17, 0));
}

}  // namespace
}  // namespace tilemul::test
