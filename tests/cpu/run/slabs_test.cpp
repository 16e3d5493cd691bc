// Batches of tiny products, which go by slabs where their tensors lie one after another.
#include <gmock/gmock.h>

#include "support/draw.hpp"
#include "support/product.hpp"

namespace tilemul::test {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Matrices that follow each other, each stored by rows or by columns.
Tensor dense(Random& random, Type type, const Dims& batch, Index rows, Index columns,
             bool by_columns = false) {
  const Index size = size_of(type);
  const Index item = rows * columns * size;
  const Dims strides{batch[1] * item, item, by_columns ? size : columns * size,
                     by_columns ? rows * size : size};
  return Tensor(type, {batch[0], batch[1], rows, columns}, {.strides = strides}).randomize(random);
}

class Slabs : public OnEachIsa {
 protected:
  static std::string check(const ConstView& a, const ConstView& b, const Tensor& c,
                           const Options& options) {
    const Tensor expected = expected_product(a, b, c, options);
    std::string plan = multiply(a, b, c, options);
    EXPECT_EQ(c.difference_from(expected), "") << describe_view(a) << describe_view(b) << plan;
    return plan;
  }
};

TEST_P(Slabs, TakeEveryTypeAndPostOps) {
  Random random(1);
  for (const Type type : {Type::f64, Type::f32, Type::f16, Type::bf16, Type::e4m3, Type::i8}) {
    const Dims batch{1, 600};
    const Tensor a = dense(random, type, batch, 2, 3);
    const Tensor b = dense(random, type, batch, 3, 2);
    const Tensor c = dense(random, type == Type::f64 ? type : Type::f32, batch, 2, 2);
    EXPECT_THAT(check(a, b, c, {.post_ops = {gelu()}, .determinism = Determinism::portable}),
                HasSubstr("in slabs of"))
        << name_of(type);
  }
}

TEST_P(Slabs, EqualTheReferenceHoweverTheirTensorsLie) {
  Random random(2);
  int in_slabs = 0;
  for (int round = 0; round < 400; ++round) {
    const Type type = one_of(random, {Type::f64, Type::f32, Type::f16, Type::bf16, Type::i8});
    const Type sums = type == Type::i8 ? Type::i32 : accumulator_of(type, type);
    const Dims batch{between(random, 1, 2), between(random, 8, 150)};
    const auto [m, n, k] =
        std::array{between(random, 1, 4), between(random, 1, 5), between(random, 1, 9)};
    const bool by_columns = one_in(random, 3);
    // Each input may be shared along either axis of the batch, and may lie the other way.
    const auto input = [&](Type of, Index rows, Index columns, bool usually_by_columns) {
      const Dims own{one_in(random, 4) ? 1 : batch[0], one_in(random, 3) ? 1 : batch[1]};
      return dense(random, of, own, rows, columns, usually_by_columns != one_in(random, 5));
    };
    const Tensor a = dense(random, type, batch, m, k, one_in(random, 4));
    const Tensor b = input(type, k, n, false);
    const Tensor c = dense(random, one_of(random, {sums, type}), batch, m, n, by_columns);
    const Tensor bias =
        input(sums, one_of(random, {Index{1}, m}), one_of(random, {Index{1}, n, n}), by_columns);
    const Tensor operand = input(Type::f32, m, n, by_columns);
    Options options{.alpha = one_of(random, {1.0, 1.0, 0.5}),
                    .beta = one_of(random, {0.0, 0.0, 1.0}),
                    .determinism = Determinism::portable,
                    .threads = one_of(random, {1, 3})};
    if (one_in(random, 2)) options.bias = bias.view();
    if (one_in(random, 3)) options.post_ops = {relu(), mul(operand.view())};
    if (check(a, b, c, options).find("in slabs of") != std::string::npos) ++in_slabs;
  }
  EXPECT_GT(in_slabs, 100);
}

TEST_P(Slabs, LeaveTheGapsBetweenProductsAlone) {
  Random random(3);
  const Tensor a = dense(random, Type::f16, {1, 20}, 2, 2);
  const Tensor c(Type::f32, {1, 20, 2, 2}, {.strides = {400, 20, 8, 4}});
  EXPECT_THAT(check(a, a, c, {}), Not(HasSubstr("in slabs of")));
}

TILEMUL_ON_EACH_ISA(Slabs, floats_and_integers);

TEST(RememberedSlabs, AreNotUsedForABatchWithGaps) {
  Random random(4);
  const Tensor a = dense(random, Type::f16, {1, 20}, 2, 2);
  for (const Index stride : {16, 20, 16}) {
    const Tensor c(Type::f32, {1, 20, 2, 2}, {.strides = {20 * stride, stride, 8, 4}});
    const Tensor expected = expected_product(a, a, c);
    matmul(a, a, c);
    EXPECT_EQ(c.difference_from(expected), "") << stride;
  }
}

}  // namespace
}  // namespace tilemul::test
