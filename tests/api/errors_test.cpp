// Bad input is named, and leaves the output untouched.
#include <gmock/gmock.h>

#include "support/product.hpp"

namespace tilemul::test {
namespace {

class Errors : public testing::Test {
 protected:
  void expect_refused(const std::function<void()>& call, const std::string& cause) const {
    EXPECT_THAT(call, testing::ThrowsMessage<Error>(testing::HasSubstr(cause)));
    EXPECT_THAT(c.values(), testing::Each(7));
  }

  Tensor a = Tensor(Type::f32, {2, 3}).fill(1);
  Tensor b = Tensor(Type::f32, {3, 4}).fill(1);
  Tensor c = Tensor(Type::f32, {2, 4}).fill(7);
};

TEST_F(Errors, TypesThatMakeNoSense) {
  expect_refused([&] { matmul(Tensor(Type::i32, {2, 3}), b, c); }, "a is i32");
  expect_refused([&] { matmul(a, Tensor(Type::e8m0, {3, 4}), c); }, "b is e8m0");
  expect_refused([&] { matmul(a, b, Tensor(Type::e2m1, {2, 4})); }, "c is e2m1");
  expect_refused([&] { pack(Tensor(Type::i32, {2, 3})); }, "b is i32");
  expect_refused([&] { matmul(a, b, c, {.precision = Precision::int8}); }, "int8 but b is f32");
  expect_refused(
      [&] {
        matmul(Quantized(a, {.scale = 2}), Tensor(Type::i8, {3, 4}), c,
               {.precision = Precision::int8});
      },
      "scales of its own");
  expect_refused([] { ConstView(nullptr, Type::i4, {3, 5}, {5, 1}); }, "inside a byte");
}

TEST_F(Errors, ScalesAndZeroPoints) {
  const Tensor codes = Tensor(Type::i8, {3, 4}).fill(1);
  const auto refused = [&](const Quantization& how, const char* cause) {
    expect_refused([&] { matmul(a, Quantized(codes, how), c); }, cause);
  };
  refused({.scale = Tensor(Type::f32, {4}).view()}, "bare vector");
  refused({.scale = Tensor(Type::f32, {3, 4}).view(), .block = {2, 1}}, "broadcasts to [2, 4]");
  refused({.scale = Tensor(Type::f32, {5, 1, 1}).view()}, "scale has shape [5, 1, 1]");
  refused({.scale = codes.view()}, "scale is i8");
  refused({.scale = 1, .block = {0, 1}}, "block is 0 x 1");
  refused({.zero_point = b.view()}, "zero_point is f32");
  refused({.zero_point = 0.5}, "zero_point holds 0.5");
  refused({.zero_point = Tensor(Type::i32, {1, 4}).fill({0, 1, 256, 3}).view()},
          "b's zero_point holds 256");
  refused({.global_scale = Tensor(Type::f32, {1, 4}).view()}, "global_scale has shape");
  refused({.scale = ConstView(nullptr, Type::f32, {1, 4})}, "b's scale is a null pointer");
  refused({.scale = ConstView(c.view().data(), Type::f32, {1, 4})},
          "c shares memory with b's scale");
  expect_refused([&] { Quantized(b, {.zero_point = 1}); }, "only integers have one");
  expect_refused([&] { matmul(a, b, c, {.out_scale = Tensor(Type::f32, {4}).view()}); },
                 "out_scale is a bare vector");
  expect_refused([&] { matmul(a, b, c, {.bias = Quantized(c, {.scale = 2})}); },
                 "bias is quantized");
}

TEST_F(Errors, PostOps) {
  expect_refused([&] { matmul(a, b, c, {.post_ops = {gelu(), mul(a.view())}}); },
                 "post-op tensor 1 has shape [2, 3]");
  expect_refused([&] { matmul(a, b, c, {.post_ops = {sum(1, 0, Type::i8)}}); }, "same size");
  expect_refused([&] { matmul(a, b, c, {.post_ops = std::vector(33, gelu())}); }, "more than 32");
  expect_refused([&] { matmul(a, b, c, {.post_ops = {clip(2, 1)}}); }, "lower bound first");
  expect_refused([&] { matmul(a, b, c, {.post_ops = {PostOp{Op::add}}}); },
                 "add takes one operand");
  expect_refused([] { post_op(Op::pow, {2}); }, "pow takes 2 numbers");
  expect_refused([] { parse_op("softmax"); }, "'softmax' is unknown");
  const ConstView shifted(static_cast<const float*>(c.view().data()) + 1, Type::f32, {4});
  expect_refused([&] { matmul(a, b, c, {.post_ops = {add(shifted)}}); },
                 "c shares memory with post-op tensor 1");
  const Plan plan(a, b, c, {.post_ops = {add(c.view())}});
  expect_refused([&] { plan.run({a.view().data(), b.view().data(), c.view().data()}); },
                 "post_ops has 0 pointers");
}

TEST_F(Errors, Converting) {
  expect_refused([&] { convert(a, c); }, "source has shape [2, 3]");
  expect_refused([&] { convert(c, c); }, "among the bytes of source");
  expect_refused([&] { convert(a, View(c.view().data(), Type::f32, {2, 3}, {1, 1})); },
                 "overlaps itself");
}

TEST_F(Errors, Shapes) {
  expect_refused([&] { matmul(a, a, c); }, "a has 3 columns but b has 2 rows");
  expect_refused([&] { matmul(a, b, c.view().transposed()); }, "has shape [2, 4]");
  expect_refused([&] { matmul(Tensor(Type::f32, {}), b, c); }, "a is a scalar");
  expect_refused([&] { matmul(Tensor(Type::f32, {5, 2, 3}), Tensor(Type::f32, {6, 3, 4}), c); },
                 "5 and 6 do not broadcast");
  expect_refused([&] { matmul(a, b, c, {.bias = a.view()}); }, "bias has shape [2, 3]");
  expect_refused([&] { pack(Tensor(Type::f32, {3})); }, "[..., K, N]");
}

TEST_F(Errors, Options) {
  expect_refused([&] { matmul(a, b, c, {.threads = -1}); }, "threads is -1");
  expect_refused([&] { matmul(a, b, c, {.schedule = static_cast<Schedule>(9)}); }, "schedule '9'");
  expect_refused([&] { matmul(a, b, c, {.precision = static_cast<Precision>(9)}); },
                 "precision '9'");
  expect_refused([&] { parse_determinism("exact"); }, "repeatable, invariant, portable");
  const Packed packed = pack(c);
  expect_refused([&] { matmul(a, b, c, {.bias = packed}); }, "bias is packed");
}

TEST_F(Errors, Pointers) {
  const Plan plan(a, b, c, {.precision = Precision::tf32});
  const void* const left = a.view().data();
  const void* const right = b.view().data();
  void* const out = c.view().data();
  expect_refused([&] { plan.run({left, nullptr, out}); }, "b is a null pointer");
  expect_refused([&] { plan.run({left, right, nullptr}); }, "c is a null pointer");
  expect_refused([&] { plan.run({left, right, out, left}); }, "the plan has none");
  expect_refused([&] { Plan(a, b, c, {.bias = c.view()}).run({left, right, out}); },
                 "bias is a null");
  expect_refused([&] { plan.run({left, right, out}, {}); }, "workspace has 0 bytes");
}

TEST_F(Errors, OverlappingOutputs) {
  void* const out = c.view().data();
  const View square(out, Type::f32, {2, 2});
  const Tensor other = Tensor(Type::f32, {2, 2}).fill(1);
  expect_refused([&] { matmul(square, square, square); }, "c shares memory with a");
  expect_refused([&] { matmul(other, square, square.transposed()); }, "c shares memory with b");
  expect_refused([&] { matmul(other, other, square, {.bias = square.transposed()}); }, "with bias");
  expect_refused([&] { matmul(a, b, View(out, Type::f32, {2, 4}, {0, 1})); }, "c overlaps itself");
  expect_refused([&] { matmul(a, b, View(out, Type::f32, {2, 4}, {3, 1})); }, "c overlaps itself");
}

}  // namespace
}  // namespace tilemul::test
