// Once warm, products allocate nothing, and memory does not grow with shapes or callers.
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <atomic>
#include <thread>

#include "support/process.hpp"
#include "support/product.hpp"

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

namespace {
std::atomic<int> allocations = 0;
}

// Everything that the library allocates, pages included, is owned by an object made with new.
// NOLINTBEGIN(cppcoreguidelines-no-malloc)
[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  void* const memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}
// NOLINTEND(cppcoreguidelines-no-malloc)

namespace tilemul::test {
namespace {

TEST(Memory, WarmCallsAllocateNothing) {
  for (const Dims& sizes :
       {Dims{8, 8, 8}, Dims{300, 300, 300}, Dims{16, 16, 70'000}, Dims{1, 900, 900}}) {
    const Tensor a = Tensor(Type::f32, {sizes[0], sizes[2]}).fill(1);
    const Tensor b = Tensor(Type::f16, {sizes[2], sizes[1]}).fill(1);
    const Tensor c(Type::f32, {sizes[0], sizes[1]});
    const int cold = allocations;
    const Plan plan(a, b, c);
    matmul(a, b, c);
    const int warm = allocations;
    ASSERT_GT(warm, cold) << "the count does not work";
    for (int repeat = 0; repeat < 5; ++repeat) {
      plan.run({a.view().data(), b.view().data(), c.view().data()});
      matmul(a, b, c);
    }
    EXPECT_EQ(allocations, warm);
  }
}

TEST(Memory, WarmQuantizedCallsAllocateNothing) {
  const Tensor a = Tensor(Type::f32, {6, 300}).fill(1);
  const Packed b = pack(quantize(Tensor(Type::f32, {2, 300, 70}).fill(1), "u4"));
  const Tensor c(Type::f32, {2, 6, 70});
  const Tensor rows(Type::f32, {6, 70});
  const std::array<std::int64_t, 2> offsets{1, 6};
  int warm = 0;
  for (int repeat = 0; repeat < 8; ++repeat) {
    if (repeat == 3) warm = allocations;
    matmul(a, b, c,
           {.post_ops = {gelu(), relu(), clip(0, 6), silu(), mul(rows.view()), sum()},
            .precision = Precision::int8});
    grouped_matmul(a, b, offsets, rows, {.precision = Precision::int8});
  }
  EXPECT_EQ(allocations, warm);
}

TEST(Memory, BatchReduceAllocatesNothingEvenWhenCold) {
  for (const Type type : {Type::f32, Type::bf16, Type::i4}) {
    const Tensor a = Tensor(type, {40, 40}).fill(1);
    const Tensor c(type == Type::i4 ? Type::i32 : Type::f32, {40, 40});
    const Tensor d(Type::f16, {40, 40});
    const Brgemm kernel(a, a.view().transposed(), c,
                        {.output = d.view(), .epilogue = {.post_ops = {relu()}}});
    std::vector<std::byte> workspace(kernel.workspace_bytes(9));
    const BlockPlaces blocks = at_stride(a.view().data(), 0);
    const int before = allocations;
    kernel.run(9, blocks, blocks, c.view().data(), workspace);
    kernel.finish(c.view().data(), {.c = d.view().data()});
    EXPECT_EQ(allocations, before);
    EXPECT_EQ(d.values().back(), 360);
  }
}

TEST(Memory, QuantizedWorkspacesKeepToTheirBudget) {
  for (const Type a_type : {Type::f32, Type::u8, Type::i8}) {
    for (const Type b_type : {Type::u8, Type::i4}) {
      for (const Index group : {1, 3, 32, 1 << 20}) {
        for (const Dims& size : {Dims{8192, 8192, 8192},
                                 {4000, 4000, 70'000},
                                 {16, 50'000, 70'000},
                                 {30, 300, 1 << 20}}) {
          const ConstView zero_points(nullptr, Type::u8, {blocks_in(size[2], group), size[1]});
          const ConstView scales(nullptr, Type::f16, zero_points.shape());
          const Quantized b({nullptr, b_type, {size[2], size[1]}},
                            {scales, zero_points, {group, 1}});
          for (const int workers : {1, 7, 128}) {
            const Plan plan({nullptr, a_type, {size[0], size[2]}}, b,
                            {nullptr, Type::f32, {size[0], size[1]}},
                            {.schedule = Schedule::stream_k, .threads = workers});
            EXPECT_LE(plan.workspace_bytes(), (16'000'000U * workers) + 64'000'000U)
                << plan.summary();
          }
        }
      }
    }
  }
}

TEST(Memory, StaysFlatOverShapesAndCallers) {
  const Tensor a = Tensor(Type::f16, {5000, 24}).fill(1);
  const Tensor b = Tensor(Type::f16, {24, 24}).fill(1);
  const Tensor c(Type::f16, {5000, 24});
  const auto multiply = [&](Index m) {
    matmul(ConstView(a.view().data(), Type::f16, {m, 24}), b,
           View(c.view().data(), Type::f16, {m, 24}));
  };
  std::jthread(multiply, 5000).join();
  const Index before = process_status("VmRSS:");
  for (Index m = 1; m <= 5000; ++m) multiply(m);
  for (Index caller = 1; caller <= 1000; ++caller) std::jthread(multiply, caller).join();
  EXPECT_LT(process_status("VmRSS:") - before, 4096) << "KiB";
}

TEST(Memory, RunningOutLeavesTheOutputUntouched) {
  EXPECT_TRUE(holds_in_child([] {
    const Tensor a = Tensor(Type::f32, {2000, 600}).fill(1);
    const Tensor c = Tensor(Type::f32, {2000, 2000}).fill(7);
    const Plan plan(a, a.view().transposed(), c, {.threads = max_threads});
    rlimit space{};
    getrlimit(RLIMIT_AS, &space);
    const rlimit tight{static_cast<rlim_t>(process_status("VmSize:") * kibibyte), space.rlim_max};
    setrlimit(RLIMIT_AS, &tight);
    try {
      plan.run({a.view().data(), a.view().data(), c.view().data()});
    } catch (const std::bad_alloc&) {
      setrlimit(RLIMIT_AS, &space);
      return std::ranges::count(c.values(), 7) == Index{2000} * 2000;
    }
    return false;
  }));
}

}  // namespace
}  // namespace tilemul::test

#endif
