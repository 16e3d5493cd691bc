// Every way in which an operand reaches the kernels. The cases named `small` suit an interpreter.
#include "device/forms.hpp"

namespace tilemul::test {
namespace {

bool has(const std::string& plan, std::string_view words) {
  return plan.find(words) != std::string::npos;
}

bool has_dpas() { return has(devices(gpu.kind).front().description, "DPAS"); }

TILEMUL_CASE(small_products_in_place_and_copied) {
  Random random(1);
  std::string plans;
  struct Product {
    Type a;
    Type b;
    Sizes sizes;
    Form a_form;
    Form b_form;
  };
  for (const auto& [a, b, sizes, a_form, b_form] : {
           Product{Type::f16, Type::f16, {19, 22, 64}, Form::rows, Form::rows},
           Product{Type::f16, Type::f16, {19, 21, 64}, Form::rows, Form::columns},
           Product{Type::bf16, Type::bf16, {19, 21, 64}, Form::rows, Form::packed},
           Product{Type::u8, Type::i8, {19, 21, 64}, Form::rows, Form::packed},
           Product{Type::i8, Type::u8, {19, 21, 37}, Form::columns, Form::columns},
           Product{Type::f16, Type::e4m3, {1, 37, 70}, Form::rows, Form::packed},
           Product{Type::f32, Type::f32, {19, 21, 300}, Form::columns, Form::packed},
       }) {
    const std::string plan = require_product(random, a, b, sizes, a_form, b_form, {.threads = 2});
    TILEMUL_REQUIRE(has(plan, "dpas") == (has_dpas() && a != Type::f32), plan);
    plans += plan + "\n";
  }
  TILEMUL_REQUIRE(has(plans, "a in place, b in place") && has(plans, "copied"), plans);
}

TILEMUL_CASE(small_products_share_their_tiles) {
  Random random(2);
  for (const Type type : {Type::bf16, Type::u8}) {
    const std::string plan =
        require_product(random, type, type, {9, 17, 1000}, Form::rows, Form::columns,
                        {.schedule = Schedule::stream_k, .threads = 3});
    TILEMUL_REQUIRE(has(plan, "shared by 3"), plan);
  }
}

TILEMUL_CASE(small_products_take_every_step) {
  Random random(3);
  const Tensor a = Tensor(Type::u8, {2, 17, 64}).randomize(random);
  const Tensor b = Tensor(Type::i8, {64, 19}).randomize(random);
  const Tensor a_zero = Tensor(Type::u8, {2, 17, 1}).randomize(random);
  const Tensor b_zero = Tensor(Type::i8, {1, 19}).randomize(random);
  const Tensor bias = Tensor(Type::i32, {17, 1}).fill([](Index row) { return real(row * 1000); });
  const Quantized weights(b.view(), {.scale = 0.5, .zero_point = b_zero.view()});
  const Packed packed = pack(weights);
  for (const ConstView& right : {ConstView(weights), ConstView(packed)}) {
    const Quantized left(a.view(), {.zero_point = a_zero.view()});
    const Options options{
        .bias = bias.view(), .post_ops = {relu()}, .out_scale = 512.0, .out_zero_point = 3};
    const Tensor c(Type::u8, {2, 17, 19});
    const Tensor expected = expected_product(left, weights, c, options);
    const std::string plan = multiply_on_gpu(left, right, c, options);
    TILEMUL_REQUIRE(c.difference_from(expected).empty(), plan);
  }
  TILEMUL_REQUIRE_EMPTY(difference_on_gpu(Tensor(Type::f32, {3, 64}).randomize(random).view(),
                                          b.view(), Tensor(Type::f32, {3, 19}),
                                          {.precision = Precision::int8}));
}

TILEMUL_CASE(small_weights_are_decoded_in_registers) {
  Random random(4);
  const Tensor a = aligned_matrix(random, Type::f16, 1, 96, Form::rows);
  const Tensor scales =
      Tensor(Type::f16, {3, 37}).fill([&](Index) { return one_of(random, {0.5, 1.0, 2.0}); });
  const Tensor codes = aligned_matrix(random, Type::u4, 96, 37, Form::rows);
  const Tensor zero_points = aligned_matrix(random, Type::u4, 3, 37, Form::rows);
  const Quantized b(codes.view(), {scales.view(), zero_points.view(), {32, 1}});
  const Tensor c(Type::f32, {1, 37});
  const std::string plan = multiply_on_gpu(a.view(), pack(b), c);
  TILEMUL_REQUIRE(
      c.difference_from(expected_product(a.view(), b, c)).empty() && has(plan, "b in place"), plan);
}

/// Large enough for the widest blocks, and for copies to pay.
TILEMUL_CASE(medium_products_take_the_widest_blocks) {
  Random random(5);
  for (const Type type : {Type::f16, Type::i8}) {
    const std::string plan = require_product(random, type, type, {67, 70, 96}, Form::columns,
                                             Form::columns, {.threads = 1});
    TILEMUL_REQUIRE(!has_dpas() || has(kernel_in(plan), " 32x"), plan);
  }
}

TILEMUL_CASE(portable_blocks_of_integers_equal_the_reference) {
  Random random(7);
  for (const auto& [a_group, b_group] : {std::pair<Index, Index>{32, 64}, {600, 48}, {7, 600}}) {
    const Tensor a = Tensor(Type::u8, {19, 600}).randomize(random);
    const Tensor b = Tensor(Type::i4, {600, 21}).randomize(random);
    // Neither operand's values would fit f32.
    const Tensor a_scales = Tensor(Type::f32, {19, ceil_div(600, a_group)}).fill([](Index at) {
      return 1e37 + (real(at) * 1e33);
    });
    const Tensor b_scales = Tensor(Type::f32, {ceil_div(600, b_group), 21}).fill([](Index at) {
      return 1e-30 * real(at + 1);
    });
    const Quantized left(a.view(),
                         {.scale = a_scales.view(), .zero_point = 3, .block = {1, a_group}});
    const Quantized right(b.view(),
                          {.scale = b_scales.view(), .zero_point = -1, .block = {b_group, 1}});
    const Tensor c(Type::f32, {19, 21});
    const std::string plan =
        multiply_on_gpu(left, pack(right), c, {.determinism = Determinism::portable});
    TILEMUL_REQUIRE(c.difference_from(expected_product(left, right, c)).empty(), plan);
  }
}

TILEMUL_CASE(portable_products_equal_the_reference) {
  Random random(6);
  for (const Type type : {Type::f32, Type::f64}) {
    for (const Sizes sizes : {Sizes{70, 100, 700}, {3, 5, 40'000}}) {
      const Tensor a = Tensor(type, {sizes.m, sizes.k}).randomize(random);
      const Tensor b = Tensor(Type::bf16, {sizes.k, sizes.n}).randomize(random);
      const Tensor bias = Tensor(type, {sizes.n}).randomize(random);
      for (const PostOps& steps : {PostOps(), PostOps{gelu()}}) {
        TILEMUL_REQUIRE_EMPTY(difference_on_gpu(a.view(), b.view(),
                                                Tensor(type, {sizes.m, sizes.n}),
                                                {.alpha = 0.3,
                                                 .bias = bias.view(),
                                                 .post_ops = steps,
                                                 .determinism = Determinism::portable,
                                                 .schedule = Schedule::stream_k,
                                                 .threads = 5}));
      }
    }
  }
}

}  // namespace
}  // namespace tilemul::test
