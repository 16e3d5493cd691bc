// The kernels for sm_90a. These cases need such a device, and TILEMUL_CUDA_HOPPER=always.
#include "device/forms.hpp"

namespace tilemul::test {
namespace {

bool says(const std::string& plan, std::string_view words) {
  return plan.find(words) != std::string::npos;
}

Tensor whole_numbers(Random& random, Type type, const Dims& shape,
                     const Arrangement& arrangement = {}) {
  return Tensor(type, shape, arrangement).fill([&](Index) { return real(between(random, 0, 3)); });
}

/// With the CPU's bits, since no sum rounds. Returns the plan.
std::string require_on_hopper(const ConstView& a, const ConstView& b, const Tensor& c,
                              const Options& options = {}) {
  const Tensor expected = c.clone();
  Options on_cpu = options;
  on_cpu.determinism = Determinism::portable;
  matmul(a, b, expected, on_cpu);
  const std::string plan = multiply_on_gpu(a, b, c, options);
  TILEMUL_REQUIRE(c.difference_from(expected).empty() && says(plan, "hopper"),
                  c.difference_from(expected) + "; " + plan);
  return plan;
}

TILEMUL_CASE(hopper_reads_halves_either_way_and_bytes_of_any_sign) {
  Random random(2);
  for (const Type type : {Type::f16, Type::bf16}) {
    for (const Form a_form : {Form::rows, Form::columns}) {
      for (const Form b_form : {Form::rows, Form::columns}) {
        const std::string plan =
            require_product(random, type, type, {251, 248, 139}, a_form, b_form, {.threads = 2});
        TILEMUL_REQUIRE(says(plan, "hopper") && !says(plan, "staged"), plan);
      }
    }
  }
  for (const auto& types : {std::array{Type::i8, Type::u8}, std::array{Type::e4m3, Type::e5m2}}) {
    for (int pairing = 0; pairing < 4; ++pairing) {
      const std::string plan = require_product(random, types[pairing / 2], types[pairing % 2],
                                               {70, 40, 139}, Form::rows, Form::columns, {});
      TILEMUL_REQUIRE(says(plan, "hopper") && !says(plan, "staged"), plan);
    }
  }
}

TILEMUL_CASE(hopper_takes_any_batch_in_place) {
  Random random(3);
  // Heads lie between the rows, and B is shared along one axis.
  const Tensor a =
      whole_numbers(random, Type::bf16, {2, 3, 40, 64}, {{40 * 384, 128, 384, 2}, Guard::before});
  const Tensor b = whole_numbers(random, Type::bf16, {2, 1, 64, 24}, {.guard = Guard::before});
  const Tensor bias = whole_numbers(random, Type::f32, {3, 1, 24});
  for (const Type type : {Type::f32, Type::f16, Type::bf16}) {
    const std::string plan = require_on_hopper(a.view(), b.view(), Tensor(type, {2, 3, 40, 24}),
                                               {.alpha = 0.5, .bias = bias.view()});
    TILEMUL_REQUIRE(!says(plan, "staged"), plan);
  }
}

TILEMUL_CASE(hopper_applies_block_scales_to_float8) {
  Random random(4);
  constexpr Index k = 656;
  const auto scales = [&](const Dims& shape) {
    return Tensor(Type::f32, shape).fill([&](Index) { return one_of(random, {0.5, 1.0, 2.0}); });
  };
  for (const auto& [m, n] : {std::pair<Index, Index>{5, 300}, {250, 264}}) {
    const Tensor a = aligned_matrix(random, Type::e4m3, m, k, Form::rows);
    const Tensor b = aligned_matrix(random, Type::e4m3, k, n, Form::columns);
    const Tensor a_scales = scales({m, ceil_div(k, 128)});
    const Tensor b_scales = scales({ceil_div(k, 256), ceil_div(n, 128)});
    const Quantized left(a.view(), {.scale = a_scales.view(), .block = {1, 128}});
    const Quantized right(b.view(), {.scale = b_scales.view(), .block = {256, 128}});
    const Packed packed = pack(right);
    for (const ConstView& weights : {ConstView(right), ConstView(packed)}) {
      for (const Options& options : {Options{}, {.schedule = Schedule::stream_k, .threads = 4}}) {
        const std::string plan =
            require_on_hopper(left, weights, Tensor(Type::f32, {m, n}), options);
        TILEMUL_REQUIRE(says(plan, "fp8"), plan);
      }
    }
  }
}

TILEMUL_CASE(hopper_pipelines_with_scales_of_rows_and_columns) {
  Random random(7);
  const auto scales = [&](const Dims& shape) {
    return Tensor(Type::f32, shape).fill([&](Index) {
      return 1 + (real(between(random, 0, 999)) / 999);
    });
  };
  for (const Type type : {Type::e4m3, Type::i8}) {
    for (const auto& [m, n] : {std::pair<Index, Index>{21, 40}, {140, 264}}) {
      const Tensor a = aligned_matrix(random, type, m, 48, Form::rows);
      const Tensor b = aligned_matrix(random, type, 48, n, Form::columns);
      const Tensor a_scales = scales({m, 1});
      const Tensor b_scales = scales({1, m == 21 ? n : 1});
      const Tensor bias = scales({n});
      // A number of blocks rules the light kernels out.
      for (const int blocks : {0, 4}) {
        require_on_hopper(
            Quantized(a.view(), {.scale = a_scales.view()}),
            Quantized(b.view(), {.scale = b_scales.view()}),
            aligned_matrix(random, m == 21 ? Type::f32 : Type::bf16, m, n, Form::rows),
            {.alpha = 0.3, .bias = bias.view(), .threads = blocks});
      }
    }
  }
}

TILEMUL_CASE(hopper_keeps_running_totals) {
  Random random(8);
  for (const Type type : {Type::f16, Type::i8}) {
    for (const Index n : {8, 5}) {
      const Tensor a = aligned_matrix(random, type, 3, 33'000, Form::rows);
      const Tensor b = aligned_matrix(random, type, 33'000, n, Form::columns);
      require_on_hopper(
          a.view(), b.view(),
          aligned_matrix(random, is_integer(type) ? Type::i32 : Type::f32, 3, n, Form::rows),
          {.threads = 1});
    }
  }
}

TILEMUL_CASE(hopper_promotes_the_sums_of_float8) {
  // 14 bits would stop growing long before this.
  const Tensor ones = Tensor(Type::e4m3, {1, 16'384}, {.guard = Guard::before}).fill([](Index at) {
    return at < 128 ? 16 : 1;
  });
  require_on_hopper(ones.view(), ones.view().transposed(), Tensor(Type::f32, {1, 1}),
                    {.threads = 1});

  Random random(5);
  const Tensor a = Tensor(Type::e4m3, {9, 400}).randomize(random);
  const Tensor b = Tensor(Type::e4m3, {400, 20}).randomize(random);
  const Tensor c(Type::f32, {9, 20});
  multiply_on_gpu(a.view(), b.view(), c);
  const CheckReport report = check(c.view(), a.view(), b.view(), {.device = gpu});
  TILEMUL_REQUIRE(bool{report}, report.summary());
  const auto without_last_stage = [](const ConstView& lines) {
    return ConstView(lines.data(), Type::e4m3, {lines.shape()[0], 272},
                     ByteStrides(lines.byte_strides()));
  };
  multiply_on_gpu(without_last_stage(a.view()),
                  without_last_stage(b.view().transposed()).transposed(), c);
  TILEMUL_REQUIRE(!check(c.view(), a.view(), b.view(), {.device = gpu}), "");
}

TILEMUL_CASE(hopper_leaves_the_rest_to_the_other_kernels) {
  const auto plan_of = [](Type type, Options options) {
    options.device = gpu;
    const ConstView square(nullptr, type, {512, 512});
    return Plan(square, square, View(nullptr, result_type(type, type), {512, 512}), options)
        .summary();
  };
  TILEMUL_REQUIRE(!says(plan_of(Type::bf16, {.determinism = Determinism::invariant}), "hopper"),
                  "");
  TILEMUL_REQUIRE(says(plan_of(Type::i8, {.determinism = Determinism::invariant}), "hopper"), "");
  TILEMUL_REQUIRE(!says(plan_of(Type::f32, {}) + plan_of(Type::f64, {}), "hopper"), "");
}

}  // namespace
}  // namespace tilemul::test
