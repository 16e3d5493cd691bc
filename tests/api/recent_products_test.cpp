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
  std::function<void()> when_asked = [] {};

  [[nodiscard]] int workers() const override {
    when_asked();
    return offered;
  }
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

TEST(RecentProducts, AnExecutorMayMultiplyWhileItIsAskedForItsWorkers) {
  Random random(3);
  const Tensor a = Tensor(Type::f32, {64, 64}).randomize(random);
  const Tensor c = a.clone();
  const Tensor other = a.clone();
  NestingExecutor executor;
  expect_right(a, a, c, {.executor = &executor});
  executor.when_asked = [&] { matmul(a.view().transposed(), a, other, {.threads = 2}); };
  expect_right(a, a, c, {.executor = &executor});
}

TEST(RecentProducts, AnOutputMayTouchAnOperandButNotShareAByte) {
  std::vector<float> memory(200, 1);
  const std::vector<float> other(12, 1);
  for (const bool is_exchanged : {false, true}) {
    for (const bool is_a : {false, true}) {
      const auto multiply_at = [&](Index offset, bool plans) {
        const ConstView a = view<const float>(is_a ? &memory[100] : other.data(), {2, 3});
        const ConstView b = view<const float>(is_a ? other.data() : &memory[100], {3, 4});
        auto* const place = reinterpret_cast<std::byte*>(&memory[100]) + offset;
        const View c(place, Type::f32, {2, 4}, is_exchanged ? Dims{1, 2} : Dims{4, 1});
        plans ? Plan(a, b, c).run({a.data(), b.data(), c.data()}) : matmul(a, b, c);
      };
      const Index end = is_a ? 24 : 48;
      for (const bool plans : {false, true}) {
        EXPECT_NO_THROW(multiply_at(-32, plans));
        EXPECT_THROW(multiply_at(-31, plans), OverlapError);
        EXPECT_THROW(multiply_at(end - 1, plans), OverlapError);
        EXPECT_NO_THROW(multiply_at(end, plans));
      }
    }
  }
}

TEST(RecentProducts, PointersAreCheckedInEveryCall) {
  const Tensor square = Tensor(Type::f32, {4, 4}).fill(1);
  matmul(square, square, Tensor(Type::f32, {4, 4}));
  EXPECT_THROW(matmul(square, square, square), Error);
}

}  // namespace
}  // namespace tilemul::test
