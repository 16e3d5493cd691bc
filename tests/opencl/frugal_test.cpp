// A device that lacks f64 and subnormals, and whose largest allocation is 32 MiB: see persona.cpp.
#include "device/device.hpp"

namespace tilemul::test {
namespace {

/// From the host's memory, with the bits of the CPU.
void require_blocked(const ConstView& a, const ConstView& b, const Tensor& c,
                     Options options = {}) {
  const Tensor expected = c.clone();
  options.determinism = Determinism::portable;
  matmul(a, b, expected, options);
  options.device = gpu;
  options.determinism = Determinism::invariant;
  const std::string plan = Plan(a, b, c, options).summary();
  TILEMUL_REQUIRE(plan.find("in blocks of") != std::string::npos, plan);
  matmul(a, b, c, options);
  TILEMUL_REQUIRE(c.difference_from(expected).empty(), c.difference_from(expected) + "; " + plan);
}

TILEMUL_CASE(frugal_device_takes_each_axis_in_blocks) {
  Random random(1);
  for (const auto& [a_shape, b_shape] : {std::pair<Dims, Dims>{{3001, 20}, {20, 2999}},
                                         {{19, 500'001}, {500'001, 17}},
                                         {{5, 1, 300, 40}, {23, 40, 290}},
                                         {{3, 3100}, {3100, 3000}}}) {
    const Tensor a = Tensor(Type::f32, a_shape).randomize(random);
    const Tensor b = Tensor(Type::f32, b_shape).randomize(random);
    const Tensor c = Tensor(Type::f32, result_shape(a_shape, b_shape)).fill(2);
    const Tensor bias = Tensor(Type::f32, {a_shape[a_shape.rank() - 2], 1}).randomize(random);
    require_blocked(a.view(), b.view(), c, {.beta = 0.5, .bias = bias.view()});
  }
}

TILEMUL_CASE(frugal_device_cuts_groups_of_scales) {
  Random random(2);
  constexpr Index k = 50'000;
  const Tensor a = Tensor(Type::f32, {5, k}).randomize(random);
  const Tensor codes = Tensor(Type::i4, {k, 300}).randomize(random);
  const Tensor scales = Tensor(Type::f16, {ceil_div(k, 48), 3}).randomize(random);
  const Quantized b(codes.view(), {.scale = scales.view(), .block = {48, 100}});
  require_blocked(a.view(), b, Tensor(Type::f32, {5, 300}));
  require_blocked(a.view(), pack(b), Tensor(Type::f32, {5, 300}));
}

TILEMUL_CASE(frugal_device_keeps_integers_exact) {
  Random random(3);
  const Tensor a = Tensor(Type::u8, {2, 200'000}).fill(255);
  const Tensor b = Tensor(Type::i8, {200'000, 3}).randomize(random);
  require_blocked(Quantized(a.view(), {.zero_point = 1}), Quantized(b.view(), {.zero_point = -100}),
                  Tensor(Type::f32, {2, 3}));
  const Tensor deep = Tensor(Type::f32, {64, 140'000}).fill([](Index at) { return real(at % 31); });
  const Tensor scales = Tensor(Type::f32, {ceil_div(140'000, 48), 1}).randomize(random);
  const Tensor codes = Tensor(Type::i8, {140'000, 1}).randomize(random);
  require_blocked(deep.view(), Quantized(codes.view(), {.scale = scales.view(), .block = {48, 1}}),
                  Tensor(Type::f32, {64, 1}), {.precision = Precision::int8});
  // The codes alone are above the largest allocation.
  const Tensor floats =
      Tensor(Type::bf16, {33'000, 1024}).fill([](Index at) { return real((at * 7) % 31); });
  require_blocked(floats.view(), Tensor(Type::i8, {1024, 3}).randomize(random).view(),
                  Tensor(Type::f32, {33'000, 3}), {.precision = Precision::int8});
}

TILEMUL_CASE(frugal_device_names_what_it_lacks) {
  const Tensor wide = Tensor(Type::f64, {1, 2}).fill({0.1, -1e30});
  const Tensor a = Tensor(Type::f32, {1, 1}).fill(3);
  const Tensor b = Tensor(Type::f32, {1, 2}).fill(1);
  const Tensor c(Type::f32, {1, 2});
  TILEMUL_REQUIRE_REFUSAL(matmul(a.view(), wide.view(), c, {.device = gpu}), "an operand is f64");
  TILEMUL_REQUIRE_REFUSAL(matmul(a.view(), b.view(), wide, {.device = gpu}), "c is f64");
  TILEMUL_REQUIRE_REFUSAL(
      matmul(a.view(), b.view(), c, {.determinism = Determinism::portable, .device = gpu}),
      "lacks f32 subnormals");
  TILEMUL_REQUIRE_REFUSAL(DeviceMemory(gpu, 33 << 20), "multiplied in blocks");
  TILEMUL_REQUIRE_EMPTY(difference_on_gpu(a.view(), b.view(), c, {.bias = wide.view()}));
}

}  // namespace
}  // namespace tilemul::test
