// The accuracy of the post-ops, against the C library in long double.
#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "format/traits.hpp"
#include "support/product.hpp"

namespace tilemul::test {
namespace {

using Real = long double;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr Real unbounded = std::numeric_limits<Real>::infinity();

struct Function {
  PostOp op;
  std::function<Real(Real)> exact;
  /// Below this, the error is bounded by one unit in the last place of 1 instead.
  Real relative_from = -unbounded;
};

Real logistic(Real x) { return 1 / (1 + std::exp(-x)); }
Real softplus(Real x) { return std::max<Real>(x, 0) + std::log1p(std::exp(-std::fabs(x))); }

std::vector<Function> functions() {
  std::vector<Function> all{
      {{Op::abs}, [](Real x) { return std::fabs(x); }},
      {{Op::exp}, [](Real x) { return std::exp(x); }},
      {{Op::log}, [](Real x) { return std::log(x); }},
      {{Op::sqrt}, [](Real x) { return std::sqrt(x); }},
      {{Op::square}, [](Real x) { return x * x; }},
      {{Op::tanh}, [](Real x) { return std::tanh(x); }},
      {{Op::logistic}, logistic},
      {{Op::round}, [](Real x) { return std::nearbyint(x); }},
      {{Op::mish}, [](Real x) { return x * std::tanh(softplus(x)); }, -80},
      {{Op::silu}, [](Real x) { return x * logistic(x); }, -80},
      {{Op::gelu}, [](Real x) { return x * std::erfc(-x / std::numbers::sqrt2_v<Real>) / 2; }, 0},
      {{Op::gelu_tanh},
       [](Real x) {
         return x *
                logistic(std::sqrt(8 / std::numbers::pi_v<Real>) * (x + (0.044715L * x * x * x)));
       },
       0},
      {relu(0.125), [](Real x) { return x > 0 ? x : x / 8; }},
      {{Op::elu, 1.5}, [](Real x) { return x > 0 ? x : 1.5L * std::expm1(x); }},
      {{Op::linear, 3, -0.5}, [](Real x) { return (3 * x) - 0.5L; }},
      {clip(-1, 6), [](Real x) { return std::clamp<Real>(x, -1, 6); }},
      {{Op::swish, 1.75}, [](Real x) { return x * logistic(1.75L * x); }, 0},
      {{Op::hardsigmoid, 0.25, 0.5}, [](Real x) { return std::clamp<Real>((x / 4) + 0.5L, 0, 1); }},
      {{Op::hardswish, 0.25, 0.5},
       [](Real x) { return x * std::clamp<Real>((x / 4) + 0.5L, 0, 1); }},
      {{Op::soft_relu, 1}, softplus},
      {{Op::soft_relu, 1.75}, [](Real x) { return softplus(1.75L * x) / 1.75L; }, 0}};
  for (const double power : {-3.0, -0.5, 0.0, 0.375, 2.0, 7.0, 250.5, -2000.0}) {
    all.push_back({{Op::pow, 1, power}, [=](Real x) { return std::pow(x, Real{power}); }});
  }
  return all;
}

/// Half of them are of the sizes that models meet, and the rest of any size.
Tensor any_arguments(Type type, Index count) {
  Random random(1);
  const int widest = traits(type).bias();
  return Tensor(type, {1, count}).fill([&](Index at) {
    const double unit = std::uniform_real_distribution(-1.0, 1.0)(random);
    if (at % 2 == 0) return unit * std::array{1.0, 2.0, 6.0, 16.0, 110.0, 760.0}[at / 2 % 6];
    return std::ldexp(std::copysign(1, unit) + unit,
                      static_cast<int>(between(random, -widest - 20, widest)));
  });
}

Tensor applied(const Tensor& arguments, const PostOp& op) {
  const Tensor results = arguments.clone();
  matmul(Tensor(arguments.view().type(), {1, 1}).fill(1), arguments, results, {.post_ops = {op}});
  return results;
}

/// In units in the last place of `size`.
Real error_of(Type type, double got, Real wanted, Real size) {
  const Traits& format = traits(type);
  if (std::isnan(wanted)) return std::isnan(got) ? 0 : unbounded;
  const auto bounded = [&](Real x) { return std::clamp<Real>(x, -format.largest, format.largest); };
  const int exponent = std::clamp(std::ilogb(size), 1 - format.bias(), format.bias());
  const Real error =
      std::ldexp(std::fabs(bounded(got) - bounded(wanted)), format.fraction_bits - exponent);
  return std::isnan(error) ? unbounded : error;
}

TEST(PostOpMath, EachIsWithinItsBound) {
  if (std::numeric_limits<Real>::digits < 64)
    GTEST_SKIP() << "long double is too short to judge f64";
  for (const Type type : {Type::f32, Type::f64}) {
    const Tensor arguments = any_arguments(type, 40'000);
    const std::vector<double> x = arguments.values();
    for (const Function& function : functions()) {
      const std::vector<double> got = applied(arguments, function.op).values();
      Real worst = 0;
      double worst_at = 0;
      for (std::size_t at = 0; at < x.size(); ++at) {
        const Real wanted = function.exact(x[at]);
        const Real error =
            error_of(type, got[at], wanted, x[at] < function.relative_from ? 0.25L : wanted);
        if (error > worst) worst_at = x[at];
        worst = std::max(worst, error);
      }
      EXPECT_LE(worst, 4) << name_of(type) << " " << name_of(function.op.op) << " at " << worst_at;
    }
  }
}

TEST(PostOpMath, InfinitiesGiveTheLimitAndNanStaysNan) {
  for (const Type type : {Type::f32, Type::f64}) {
    const Tensor arguments = Tensor(type, {1, 4}).fill({-infinity, 0, infinity, NAN});
    const auto expect = [&](const PostOp& op, double low, double at_zero, double high) {
      using testing::NanSensitiveDoubleEq;
      EXPECT_THAT(applied(arguments, op).values(),
                  testing::ElementsAre(NanSensitiveDoubleEq(low), at_zero, high, testing::IsNan()))
          << name_of(op.op);
    };
    for (const PostOp& op : {gelu(), gelu_tanh(), silu(), relu(), post_op(Op::mish),
                             post_op(Op::swish), post_op(Op::hardswish), binary(Op::max, 0)}) {
      expect(op, 0, 0, infinity);
    }
    expect({Op::exp}, 0, 1, infinity);
    expect({Op::log}, NAN, -infinity, infinity);
    expect({Op::tanh}, -1, 0, 1);
    expect({Op::logistic}, 0, 0.5, 1);
    expect({Op::elu}, -1, 0, infinity);
    expect(clip(-1, infinity), -1, 0, infinity);
    expect({Op::pow, 1, 3}, -infinity, 0, infinity);
    expect({Op::pow, 1, -0.5}, 0, infinity, 0);
  }
}

TEST(PostOpMath, ThirtyTwoRunInOrder) {
  const Tensor half = Tensor(Type::f16, {1}).fill(0.5);
  const Tensor x = Tensor(Type::f32, {1, 1}).fill(3);
  PostOps ops;
  for (int pair = 0; pair < 16; ++pair) {
    ops.push_back(binary(Op::sub, half.view()));
    ops.push_back(binary(Op::div, half.view()));
  }
  const Tensor c(Type::f32, {1, 1});
  matmul(x, x, c, {.post_ops = ops});
  EXPECT_THAT(c.values(), testing::ElementsAre((8 * 65'536) + 1));
}

}  // namespace
}  // namespace tilemul::test
