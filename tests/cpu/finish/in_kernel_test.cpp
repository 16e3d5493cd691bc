// The epilogues of inference are applied by the micro-kernels, for every kind of sum.
#include <gmock/gmock.h>

#include <cmath>

#include "api/product.hpp"
#include "support/draw.hpp"

namespace tilemul::test {
namespace {

/// Empty if the planner leaves the epilogue to the micro-kernels, and any plan gives the right
/// bits.
std::string fault_in_kernel(const cpu::Isa& isa, Random& random, const ConstView& a,
                            const ConstView& b, const Tensor& c, const Options& options) {
  const cpu::Request request = request_on(isa, cpu::machine().tuning, options);
  const Product product(a, b, c, options, request, false);
  if (!product.plan().is_direct && !product.plan().exchanged)
    return "not direct: " + product.summary();
  const Tensor expected = expected_product(a, b, c, options);
  const std::string plan = multiply_anyhow(isa, random, a, b, c, options);
  const std::string difference = c.difference_from(expected);
  return difference.empty() ? "" : difference + plan;
}

using InKernelConformance = OnEachIsa;

TEST_P(InKernelConformance, ScalesBiasClampAndConversion) {
  EXPECT_TRUE(for_random_products(4, [](Random& random) -> std::string {
    const Index m = between(random, 2, 40);
    const Index n = between(random, 9, 150);
    const auto k = one_of<Index>(random, {32, 64, 320});
    const bool integers = !one_in(random, 3);
    const Tensor a = Tensor(integers ? one_of(random, {Type::u8, Type::i8}) : Type::bf16, {m, k})
                         .randomize(random);
    const Tensor b = Tensor(one_of(random, {Type::i8, Type::i4}), {k, n}).randomize(random);
    const bool grouped = one_in(random, 2);
    const Tensor row_scales = Tensor(Type::f32, {m, 1}).randomize(random);
    const Tensor scales = Tensor(Type::f16, {grouped ? k / 32 : 1, n}).randomize(random);
    const Quantized left(a, {.scale = row_scales.view()});
    const Packed right =
        pack(Quantized(b, {.scale = scales.view(), .block = {grouped ? 32 : k, 1}}));
    const bool joins = integers && !grouped && one_in(random, 2);
    const Tensor bias = Tensor(joins ? Type::i32 : one_of(random, {Type::f32, Type::bf16}),
                               one_in(random, 2) ? Dims{1, n} : Dims{m, 1})
                            .randomize(random);
    const Tensor c(one_of(random, {Type::f32, Type::bf16, Type::f16, Type::u8, Type::i32,
                                   Type::e4m3, Type::e5m2, Type::hif8}),
                   {m, n});
    Options options{
        .alpha = 0.01, .bias = bias.view(), .post_ops = {one_in(random, 2) ? relu() : clip(-3, 6)}};
    options.saturate = one_in(random, 2);
    if (one_in(random, 2)) {
      options.out_scale = one_of(random, {0.3, 1e-5});
      options.out_zero_point = 7;
    }
    return fault_in_kernel(isa(), random, left, right, c, options);
  }));
}

TEST_P(InKernelConformance, ABiasAndASumThatOverflowI32TogetherAreRoundedOnce) {
  const Tensor a = Tensor(Type::u8, {20, 1024}).fill(255);
  const Tensor b =
      Tensor(Type::i8, {1024, 64}).fill([](Index at) { return at % 2 == 0 ? 127 : -128; });
  const Tensor bias = Tensor(Type::i32, {64}).fill([](Index at) {
    return at % 2 == 0 ? 0x1p31 - real(1 + (37 * at)) : real(37 * at) - 0x1p31;
  });
  const Tensor c(Type::f32, {20, 64});
  const Options options{.alpha = 0.5, .bias = bias.view()};
  multiply(a, pack(b), c, options);
  EXPECT_EQ(c.values()[0], 0.5 * double{static_cast<float>(0x1p31 - 1 + (255.0 * 127 * 1024))});
  EXPECT_EQ(c.difference_from(expected_product(a, b, c, options)), "");
}

TEST_P(InKernelConformance, AnOutputScaleAloneKeepsTheSignOfAZero) {
  const Tensor c(Type::f32, {8, 16});
  multiply(Tensor(Type::f32, {8, 4}).fill(0), Tensor(Type::f32, {4, 16}).fill(1), c,
           {.alpha = -1, .out_scale = 2});
  EXPECT_TRUE(std::ranges::all_of(c.values(), [](double value) { return std::signbit(value); }));
}

TEST_P(InKernelConformance, AnExactSumTakesItsBiasAndSaturates) {
  EXPECT_TRUE(for_random_products(2, [](Random& random) -> std::string {
    const Index m = between(random, 2, 40);
    const Index n = between(random, 9, 150);
    const auto k = one_of<Index>(random, {32, 64, 320, 5000});
    const Tensor a = Tensor(one_of(random, {Type::u8, Type::i8}), {m, k}).randomize(random);
    const Packed b = pack(Tensor(one_of(random, {Type::i8, Type::i4}), {k, n}).randomize(random));
    const Tensor bias =
        Tensor(Type::i32, one_of(random, {Dims{1, n}, Dims{m, 1}, Dims{m, n}})).fill([](Index at) {
          return std::array{0x1p31 - 1, -0x1p31, 0x1p24 + 1, real(at)}[at % 4];
        });
    const Tensor c(one_of(random, {Type::i32, Type::i32, Type::f32, Type::i8}), {m, n});
    const Options options{.bias = bias.view()};
    return fault_in_kernel(isa(), random, a, b, c, options);
  }));
}

TILEMUL_ON_EACH_ISA(InKernelConformance, floats_and_integers);

}  // namespace
}  // namespace tilemul::test
