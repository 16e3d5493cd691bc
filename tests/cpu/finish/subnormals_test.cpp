// The logistic family, where its kernels take a path of their own to stay clear of subnormals.
#include "support/product.hpp"

namespace tilemul::test {
namespace {

class FaintLogistic : public OnEachIsa {};

TEST_P(FaintLogistic, HasTheBitsOfTheReference) {
  constexpr Index count = 20'000;
  const Tensor c(Type::f32, {1, count});
  // The argument of the logistic runs from -110 to -75, and its factor is that over `slope`.
  for (const double slope : {1.0, -1.0, 0x1p-30, 0x1p9, -0x1p40}) {
    const Tensor a = Tensor(Type::f32, {1, 1}).fill(1 / slope);
    const Tensor b = Tensor(Type::f32, {1, count}).fill([](Index position) {
      return position % 7 == 0 ? 0.5 : -110 + (35 * real(position) / count);
    });
    for (const PostOp& op : {post_op(Op::swish, {slope}), silu(), post_op(Op::logistic)}) {
      const Tensor expected = expected_product(a, b, c, {.post_ops = {op}});
      multiply(a, b, c, {.post_ops = {op}});
      EXPECT_EQ(c.difference_from(expected), "") << name_of(op.op) << " with a slope of " << slope;
    }
  }
}

TILEMUL_ON_EACH_ISA(FaintLogistic, floats_and_integers);

}  // namespace
}  // namespace tilemul::test
