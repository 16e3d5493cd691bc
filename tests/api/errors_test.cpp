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
