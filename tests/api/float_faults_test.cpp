// Kinds of wrong answer that other matrix libraries have shipped.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <cfenv>
#include <cmath>
#include <limits>

#include "support/product.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace tilemul::test {
namespace {

using testing::Each;

using FloatFaults = OnEachIsa;

Tensor ones(const Dims& shape, Type type = Type::f32) { return Tensor(type, shape).fill(1); }

/// Ones of any shape, at no cost in memory.
ConstView repeated_one(const Dims& shape) {
  static constexpr float one = 1;
  return view(&one, shape, std::vector<int>(shape.rank()));
}

TEST_P(FloatFaults, OffsetsPast2To31) {
  constexpr Index far = Index{1} << 30;
  constexpr std::size_t bytes = 8 * far * sizeof(float);
  void* const region = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(region, MAP_FAILED);
  auto* const data = static_cast<float*>(region);
  for (Index row = 0; row < 8; ++row) std::fill_n(data + (row * far), 64, static_cast<float>(row));
  for (const int threads : {1, 2}) {
    const Tensor c(Type::f32, {3, 8});
    multiply(view(data, {3, 8}, {far, 1}), ones({8, 8}), c, {.threads = threads});
    EXPECT_EQ(c.values().back(), 16);
    multiply(ones({3, 8}), view(data, {8, 8}, {far, 1}), c, {.threads = threads});
    EXPECT_THAT(c.values(), Each(28));
    multiply(ones({3, 8}), ones({8, 8}), view(data + 100, {3, 8}, {far, 1}),
             {.alpha = 1.0 * threads, .threads = threads});
    EXPECT_EQ(data[(2 * far) + 107], 8.0 * threads);
    const Tensor batch(Type::f32, {8, 3, 8});
    multiply(ones({3, 8}), view(data, {8, 8, 8}, {far, 8, 1}), batch, {.threads = threads});
    EXPECT_EQ(batch.values().back(), 56);
  }
  munmap(region, bytes);
}

TEST_P(FloatFaults, ABatchOf65537) {
  constexpr Index batch = 65'537;
  std::vector<float> c(batch * 16 * 16);
  // Overlapping items, so that the batch cannot be merged into M.
  const std::vector<float> data(batch + 128, 1);
  multiply(view(data, {batch, 16, 8}, {1, 8, 1}), view(data, {batch, 8, 16}, {1, 16, 1}),
           view(c, {batch, 16, 16}), {.threads = 3});
  EXPECT_EQ(std::ranges::count(c, 8), std::ssize(c));
}

TEST_P(FloatFaults, EmptySizes) {
  for (const Type type : all_types) {
    const Tensor c = Tensor(type, {5, 20}).fill(3);
    multiply(ConstView(nullptr, type, {5, 0}), ConstView(nullptr, type, {0, 20}), c,
             {.beta = 2, .bias = repeated_one({})});
    EXPECT_THAT(c.values(), Each(7));
  }
  // These outputs lie against an unmapped page, so writing anything would fault.
  matmul(ones({0, 4}), ones({4, 5}), Tensor(Type::f32, {0, 5}));
  matmul(ones({3, 4}), pack(ones({4, 0})), Tensor(Type::f32, {3, 0}));
  matmul(ones({0, 3, 4}), ones({4, 5}), View(nullptr, Type::f32, {0, 3, 5}));
}

TEST_P(FloatFaults, BetaZeroNeverReadsTheOutput) {
  for (const Type type : all_types) {
    for (const Index k : {5, 512}) {
      const Tensor all_nan(type, {17, 19});
      multiply(ones({17, k}), ones({k, 19}), all_nan,
               {.schedule = Schedule::split_k, .threads = k == 5 ? 1 : 2});
      EXPECT_THAT(all_nan.values(), Each(k));
    }
  }
}

TEST_P(FloatFaults, ZeroTimesInfinityIsNanForAnyShape) {
  const Tensor b = Tensor(Type::f32, {1, 2}).fill(std::numeric_limits<double>::infinity());
  for (const Index m : {1, 2, 7, 64, 513}) {
    const Tensor c = ones({m, 2});
    multiply(Tensor(Type::f32, {m, 1}).fill(0), b, c);
    EXPECT_THAT(c.values(), Each(testing::IsNan()));
  }
}

TEST_P(FloatFaults, NanDoesNotLeakThroughPadding) {
  for (const Index m : {4, 32}) {
    const Tensor a = Tensor(Type::bf16, {m, 33}).fill([](Index at) {
      return at / 33 % 2 == 1 ? std::nan("") : 1;
    });
    const Tensor c(Type::f32, {m, 32});
    multiply(a, pack(ones({33, 32}, Type::bf16)), c);
    const std::vector<double> values = c.values();
    for (Index at = 0; at < m * 32; ++at) EXPECT_EQ(values[at] == 33, at / 32 % 2 == 0);
  }
}

TEST_P(FloatFaults, EdgesStayInsideTheirOperands) {
  Random random(1);
  for (Index shape = 0; shape < Index{17} * 17; ++shape) {
    for (const Index k : {1, 7, 9, 33}) {
      for (const Guard guard : {Guard::after, Guard::before}) {
        const auto guarded = [&](const Dims& sizes) {
          const Type type = one_of(random, {Type::f32, Type::f32, Type::f32, Type::f16, Type::f64});
          const Dims strides = one_in(random, 2) ? column_major(type, sizes).strides : Dims{};
          return Tensor(type, sizes, {strides, guard}).fill(1);
        };
        const Index m = (shape / 17) + 1;
        const Index n = (shape % 17) + 1;
        const Tensor c = guarded({m, n});
        multiply(guarded({m, k}), guarded({k, n}), c, {.beta = 1});
        ASSERT_THAT(c.values(), Each(k + 1));
      }
    }
  }
}

TEST_P(FloatFaults, MisalignmentChangesNoBit) {
  const auto product_at = [](Index misalignment) {
    Random random(1);
    const Arrangement moved{.guard = Guard::before, .misalignment = misalignment};
    const Tensor a = Tensor(Type::f32, {9, 300}, moved).randomize(random);
    const Tensor c(Type::f32, {9, 37}, moved);
    multiply(a, Tensor(Type::f32, {300, 37}, moved).randomize(random), c);
    return c.values();
  };
  for (const Index misalignment : {1, 2, 3}) EXPECT_EQ(product_at(misalignment), product_at(0));
}

TEST_P(FloatFaults, SumsAreNotKeptIn16Bits) {
  const Tensor c(Type::f16, {10, 1});
  multiply(ones({10, 2050}, Type::f16), ones({2050, 1}, Type::f16), c);
  EXPECT_THAT(c.values(), Each(2050));
}

TEST_P(FloatFaults, ALongSumKeepsGrowing) {
  constexpr Index k = Index{1} << 25;
  const std::vector<float> values(k, 1);
  for (const Determinism determinism : {Determinism::invariant, Determinism::repeatable}) {
    float sum = 0;
    multiply(view(values, {1, k}), view(values, {k, 1}), view(&sum, {1, 1}),
             {.determinism = determinism, .threads = 2});
    EXPECT_EQ(sum, 33'554'432.0F);
  }
}

TEST_P(FloatFaults, SplitKIsSummedInF32WithOneBias) {
  const Tensor a = Tensor(Type::f16, {1, 8192}).fill([](Index k) { return k < 4096 ? 256 : -256; });
  const Tensor c(Type::f16, {1, 3});
  multiply(a, ones({8192, 3}, Type::f16), c,
           {.bias = repeated_one({3}), .schedule = Schedule::split_k, .threads = 2});
  EXPECT_THAT(c.values(), Each(1));
}

TEST_P(FloatFaults, Tf32OnlyWhenAsked) {
  const auto identity = [](double scale) {
    return Tensor(Type::f32, {40, 40}).fill([=](Index at) { return at % 41 == 0 ? scale : 0; });
  };
  const Tensor c(Type::f32, {40, 40});
  multiply(identity(1 + 0x1p-20), identity(1), c);
  EXPECT_EQ(c.values(), identity(1 + 0x1p-20).values());
  multiply(identity(1 + 0x1p-20), identity(1), c, {.precision = Precision::hf32});
  EXPECT_EQ(c.values(), identity(1).values());
}

TEST_P(FloatFaults, ARowHasTheSameBitsInAnyCompany) {
  Random random(1);
  const Dims shape{700, 50};
  const Tensor b = Tensor(Type::bf16, shape, column_major(Type::bf16, shape)).randomize(random);
  const Tensor row = Tensor(Type::f32, {1, 700}).randomize(random);
  const std::vector<double> expected =
      expected_product(row, b, Tensor(Type::f32, {1, 50})).values();
  const Packed packed = pack(b);
  for (const Index m : {1, 2, 7, 64, 513}) {
    for (const ConstView& weights : {ConstView(b.view()), ConstView(packed)}) {
      const Tensor c(Type::f32, {2, m, 50});
      multiply(ConstView(row.view().data(), Type::f32, {2, m, 700}, {0, 0, 1}), weights, c,
               {.threads = 2});
      const std::vector<double> got = c.values();
      for (std::size_t at = 0; at < got.size(); ++at) ASSERT_EQ(got[at], expected[at % 50]);
    }
  }
}

TILEMUL_ON_EACH_ISA(FloatFaults, floats);

TEST(FloatModes, TheCallersRoundingIsIgnoredAndKept) {
  Random random(1);
  const Tensor a = Tensor(Type::f32, {20, 20}).randomize(random);
  const Tensor c = a.clone();
  const Tensor expected = expected_product(a, a, c, {.alpha = 0.7});
  std::fesetround(FE_UPWARD);
  matmul(a, a, c, {.alpha = 0.7});
  const volatile float one = 1;
  const volatile float rounded = one + 0x1p-30F;
  std::fesetround(FE_TONEAREST);
  EXPECT_GT(rounded, 1);
  EXPECT_EQ(c.difference_from(expected), "");
}

TEST(FloatModes, AKeptTinyProductIgnoresTheCallersRoundingToo) {
  Random random(2);
  const Tensor a = Tensor(Type::f32, {8, 8}).randomize(random);
  const Tensor kept = a.clone();
  const Tensor planned = a.clone();
  const Tensor reduced = a.clone();
  const Tensor expected = expected_product(a, a, kept);
  const Plan plan(a, a, planned);
  const Brgemm kernel(a, a, reduced);
  const BlockPlaces block = at_stride(a.view().data(), 0);
  matmul(a, a, kept);
  std::fesetround(FE_UPWARD);
  matmul(a, a, kept);
  plan.run({a.view().data(), a.view().data(), planned.view().data()});
  kernel.run(1, block, block, reduced.view().data());
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(reduced.difference_from(expected), "");
  EXPECT_EQ(kept.difference_from(expected), "");
  EXPECT_EQ(planned.difference_from(expected), "");
}

#ifdef __x86_64__
TEST(FloatModes, FlushToZeroLeaksNeitherInNorOut) {
  const Tensor a = Tensor(Type::f32, {256, 256}).fill(0x1p-140);
  const Tensor b = ones({256, 256});
  const Tensor c = b.clone();
  constexpr unsigned flush_inputs_and_outputs = 0x8040;
  const unsigned usual = _mm_getcsr();
  // The pool's threads are born here, and inherit these modes.
  _mm_setcsr(usual | flush_inputs_and_outputs);
  pool_executor().run(2, [](int) {});
  matmul(a, b, c, {.threads = 4});
  const unsigned after = _mm_getcsr();
  _mm_setcsr(usual);
  EXPECT_EQ(after & ~_MM_EXCEPT_MASK, (usual | flush_inputs_and_outputs) & ~_MM_EXCEPT_MASK);
  EXPECT_THAT(c.values(), Each(0x1p-132));
}
#endif

}  // namespace
}  // namespace tilemul::test
