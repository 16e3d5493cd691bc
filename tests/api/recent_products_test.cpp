// A thread keeps its recent plans, and must never run one for a product that differs from it.
#include <gmock/gmock.h>

#include "support/product.hpp"

namespace tilemul::test {
namespace {

/// Runs its tasks in turn, each after a product of its own.
class NestingExecutor final : public Executor {
 public:
  int offered = 2;
  int last_count = 0;
  std::function<void()> before_each = [] {};

  [[nodiscard]] int workers() const override { return offered; }
  void run(int count, Task task) override {
    last_count = count;
    for (int index = 0; index < count; ++index) {
      before_each();
      task(index);
    }
  }
};

void expect_right(const ConstView& a, const ConstView& b, const Tensor& c, const Options& options) {
  const Tensor expected = expected_product(a, b, c, options);
  matmul(a, b, c, options);
  EXPECT_EQ(c.difference_from(expected), "");
}

TEST(RecentProducts, EachChangeToOneShapeIsNoticed) {
  Random random(1);
  const auto draw = [&](Type type, bool transposed) {
    const Dims shape{12, 12};
    return Tensor(type, shape, transposed ? column_major(type, shape) : Arrangement{})
        .randomize(random);
  };
  // One of these changes from each product to the next.
  std::array<bool, 13> is{};
  for (int round = 0; round < 400; ++round) {
    bool& changed = is[between(random, 0, std::ssize(is) - 1)];
    changed = !changed;
    const Tensor bias = is[6] ? Tensor(is[7] ? Type::f16 : Type::bf16, {12}).randomize(random)
                              : draw(Type::f32, is[7]);
    Options options{.alpha = is[8] ? 2.0 : 1.0, .beta = is[9] ? 0.5 : 0.0};
    if (is[10]) options.bias = bias.view();
    options.precision = is[11] ? Precision::tf32 : Precision::full;
    options.saturate = is[12];
    expect_right(draw(is[0] ? Type::f32 : Type::f16, is[1]),
                 draw(is[2] ? Type::f16 : Type::bf16, is[3]),
                 draw(is[4] ? Type::e4m3 : Type::f32, is[5]), options);
  }
}

TEST(RecentProducts, AChangeInTheNumberOfThreadsIsNoticed) {
  const Tensor square = Tensor(Type::f32, {300, 300}).fill(1);
  const Tensor c(Type::f32, {300, 300});
  NestingExecutor executor;
  for (const int workers : {2, 4, 3}) {
    executor.offered = workers;
    matmul(square, square, c, {.executor = &executor});
    EXPECT_EQ(executor.last_count, workers);
  }
}

TEST(RecentProducts, AnExecutorMayMultiplyWhileItRunsAProduct) {
  Random random(2);
  const Tensor square = Tensor(Type::f32, {100, 100}).randomize(random);
  NestingExecutor executor;
  // The same sizes would take the same entry.
  executor.before_each = [&] {
    expect_right(square.view().transposed(), square, Tensor(Type::f16, {100, 100}), {});
  };
  expect_right(square, square, Tensor(Type::f32, {100, 100}), {.executor = &executor});
  EXPECT_EQ(executor.last_count, 2);
}

TEST(RecentProducts, PointersAreCheckedInEveryCall) {
  const Tensor square = Tensor(Type::f32, {4, 4}).fill(1);
  matmul(square, square, Tensor(Type::f32, {4, 4}));
  EXPECT_THROW(matmul(square, square, square), Error);
}

}  // namespace
}  // namespace tilemul::test
