// Kinds of hang, crash and mix-up between threads that other matrix libraries have shipped.
#include <gmock/gmock.h>
#include <pthread.h>

#include <atomic>
#include <thread>

#include "support/process.hpp"
#include "support/product.hpp"

namespace tilemul::test {
namespace {

bool multiplies(Index m, Index n, Index k, double value, const Options& options,
                Type type = Type::f32) {
  const Tensor c(Type::f32, {m, n},
                 type == Type::f32 ? Arrangement{} : column_major(Type::f32, {m, n}));
  matmul(Tensor(type, {m, k}).fill(value), Tensor(type, {k, n}).fill(1), c, options);
  return std::ranges::count(c.values(), value * static_cast<double>(k)) == m * n;
}

TEST(ThreadFaults, ForkDuringAProduct) {
  if (any_sanitizer) GTEST_SKIP() << "the sanitizers' own locks do not survive a fork";
  std::atomic<bool> parent_right = true;
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested())
      parent_right = multiplies(200, 200, 200, 2, {.threads = 2}) && parent_right;
  });
  for (int fork = 0; fork < 30; ++fork) {
    EXPECT_TRUE(holds_in_child([] {
      set_num_threads(2);
      return multiplies(100, 100, 600, 3, {.threads = 2}) && process_status("Threads:") == 2;
    }));
  }
  EXPECT_TRUE(parent_right);
}

TEST(ThreadFaults, ConcurrentCallersKeepTheirOwnResults) {
  std::vector<std::jthread> callers;
  for (int caller = 1; caller <= 12; ++caller) {
    callers.emplace_back([caller] {
      for (int round = 0; round < 10; ++round) {
        EXPECT_TRUE(multiplies(30 + caller, 70, 700, caller,
                               {.schedule = Schedule::stream_k, .threads = 3}));
      }
    });
  }
}

TEST(ThreadFaults, OnePlanOnTwoThreadsWithADirtyWorkspace) {
  constexpr Index k = 65'536;
  const Tensor b = Tensor(Type::f32, {k, 16}).fill(1);
  const Plan plan(b.view().transposed(), b, Tensor(Type::f32, {16, 16}), {.threads = 3});
  const auto stream = [&](double value, bool own_workspace) {
    const Tensor a = Tensor(Type::f32, {k, 16}).fill(value);
    std::vector<std::byte> workspace(plan.workspace_bytes(), std::byte{0xFF});
    for (int round = 0; round < (any_sanitizer ? 10 : 100); ++round) {
      const Tensor c(Type::f32, {16, 16});
      const Tensors tensors{a.view().data(), b.view().data(), c.view().data()};
      own_workspace ? plan.run(tensors, workspace) : plan.run(tensors);
      ASSERT_THAT(c.values(), testing::Each(value * k));
    }
  };
  const std::jthread other(stream, 2, true);
  stream(1, false);
}

TEST(ThreadFaults, ProductsInsideThePoolsOwnTasks) {
  std::atomic<int> right = 0;
  pool_executor().run(
      4, [&](int index) { right += multiplies(90, 90, 300, index, {.threads = 4}) ? 1 : 0; });
  EXPECT_EQ(right, 4);
}

TEST(ThreadFaults, A64KiBStackIsEnough) {
  if (any_sanitizer) GTEST_SKIP() << "the sanitizers enlarge every frame";
  on_small_stack([] {
    const Tensor a = Tensor(Type::bf16, {40, 300}).fill(1);
    const Tensor c(Type::f16, {40, 40}, column_major(Type::f16, {40, 40}));
    matmul(pack(a.view().transposed()).transposed(), pack(a.view().transposed()), c,
           {.beta = 0, .threads = 2});
    EXPECT_EQ(c.values()[0], 300);
    EXPECT_TRUE(multiplies(300, 300, 300, 1, {}));
    EXPECT_TRUE(multiplies(50, 50, 20'000, 1, {.threads = 132}, Type::f64));
  });
}

TEST(ThreadFaults, QuantizedProductsFitASmallStackToo) {
  if (any_sanitizer) GTEST_SKIP() << "sanitizers enlarge every frame";
  // The deepest paths: a packed A, narrow scales, f64, and a transposed C with narrow operands.
  const Tensor ones = Tensor(Type::f32, {2, 300, 40}).fill(4);
  const Packed b = pack(quantize(ones, "mxfp4"));
  const Packed integers = pack(quantize(ones, "i4"));
  const Packed left = pack(quantize(Tensor(Type::f32, {300, 40}).fill(4), "mxfp4")).transposed();
  const Tensor bias = Tensor(Type::i4, {40}).fill(1);
  const Tensor c(Type::f32, {40, 40});
  const std::array<std::int64_t, 2> offsets{3, 40};
  for (const Type type : {Type::f32, Type::f64}) {
    const Tensor a = Tensor(type, {40, 300}).fill(4);
    for (const int kind : {0, 1, 2}) {
      c.fill(0);
      on_small_stack([&] {
        grouped_matmul(kind == 1 ? ConstView(left) : ConstView(a.view()), kind == 2 ? integers : b,
                       offsets, c.view().transposed(),
                       {.bias = bias.view(),
                        .post_ops = {mul(bias.view())},
                        .precision = kind == 2 ? Precision::int8 : Precision::full,
                        .threads = 1});
      });
      EXPECT_THAT(c.values(), testing::Each(testing::DoubleNear(4801, 5)));
    }
  }
}

}  // namespace
}  // namespace tilemul::test
