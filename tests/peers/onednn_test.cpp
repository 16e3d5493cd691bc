// Integer products, scales and post-ops against oneDNN, on inputs that it gets right: without VNNI
// it saturates pairs of products, so B keeps to 7 bits.
#include <gmock/gmock.h>

#include <cmath>
#include <oneapi/dnnl/dnnl.hpp>

#include "support/tensor.hpp"
#include "tilemul/tilemul.hpp"

namespace tilemul::test {
namespace {

using dnnl::algorithm;
using dnnl::memory;

constexpr Index m = 19;
constexpr Index n = 37;
constexpr Index k = 301;

memory::data_type their_type(Type type) {
  if (type == Type::f32) return memory::data_type::f32;
  if (type == Type::i32) return memory::data_type::s32;
  return type == Type::i8 ? memory::data_type::s8 : memory::data_type::u8;
}

memory::desc described(const Tensor& tensor) {
  const Dims& shape = tensor.view().shape();
  return {{shape.begin(), shape.end()},
          their_type(tensor.view().type()),
          shape.rank() == 1 ? memory::format_tag::a : memory::format_tag::ab};
}

class OneDnn : public testing::Test {
 protected:
  void give(int argument, const Tensor& tensor) {
    arguments_[argument] = memory(described(tensor), engine_, tensor.view().data());
  }

  /// Their result, over a copy of `c`.
  std::vector<double> theirs(const Tensor& a, const Tensor& b, const Tensor& c,
                             const Tensor* bias = nullptr) {
    const Tensor result = c.clone();
    give(DNNL_ARG_SRC, a);
    give(DNNL_ARG_WEIGHTS, b);
    give(DNNL_ARG_DST, result);
    if (bias != nullptr) give(DNNL_ARG_BIAS, *bias);
    dnnl::stream stream(engine_);
    dnnl::matmul({engine_, described(a), described(b),
                  bias != nullptr ? described(*bias) : memory::desc(), described(c), attributes})
        .execute(stream, arguments_);
    stream.wait();
    arguments_.clear();
    attributes = {};
    return result.values();
  }

  static std::vector<double> ours(const ConstView& a, const ConstView& b, const Tensor& c,
                                  const Options& options = {}) {
    const Tensor result = c.clone();
    matmul(a, b, result, options);
    return result.values();
  }

  Tensor drawn(Type type, const Dims& shape, Index low, Index high, double unit = 1) {
    return Tensor(type, shape).fill([&](Index) { return unit * real(between(random, low, high)); });
  }

  /// On a product of floats that is exact in any order.
  void expect_same_post_op(const PostOp& op, const dnnl::post_ops& their_op, Index lowest = -8) {
    const Tensor a = drawn(Type::f32, {m, 8}, lowest, 8, 0.25);
    const Tensor b = drawn(Type::f32, {8, n}, lowest, 8, 0.125);
    const Tensor c = drawn(Type::f32, {m, n}, -8, 8);
    attributes.set_post_ops(their_op);
    const std::vector<double> wanted = theirs(a, b, c);
    const std::vector<double> got = ours(a, b, c, {.post_ops = {op}});
    for (std::size_t at = 0; at < got.size(); ++at) {
      ASSERT_NEAR(got[at], wanted[at], 1e-5 * (1 + std::fabs(wanted[at]))) << name_of(op.op);
    }
  }

  Random random{1};
  dnnl::primitive_attr attributes;

 private:
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  std::unordered_map<int, memory> arguments_;
};

TEST_F(OneDnn, IntegerSumsWithZeroPointsAndABias) {
  for (const Type a_type : {Type::u8, Type::i8}) {
    for (const Type c_type : {Type::i32, Type::f32, Type::i8, Type::u8}) {
      const Tensor a = Tensor(a_type, {m, k}).randomize(random);
      const Tensor b = drawn(Type::i8, {k, n}, -64, 63);
      const Tensor bias = drawn(Type::i32, {1, n}, -9999, 9999);
      const Tensor c(c_type, {m, n});
      EXPECT_EQ(ours(a, b, c), theirs(a, b, c));
      const Tensor a_zero = Tensor(Type::i32, {1}).fill(101);
      const Tensor b_zero = Tensor(Type::i32, {1}).fill(-3);
      attributes.set_zero_points_mask(DNNL_ARG_SRC, 0);
      attributes.set_zero_points_mask(DNNL_ARG_WEIGHTS, 0);
      give(DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC, a_zero);
      give(DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_WEIGHTS, b_zero);
      EXPECT_EQ(ours(Quantized(a, {.zero_point = a_zero.view()}),
                     Quantized(b, {.zero_point = b_zero.view()}), c, {.bias = bias.view()}),
                theirs(a, b, c, &bias));
    }
  }
}

TEST_F(OneDnn, ScalesASumAndARequantizedOutput) {
  // Powers of two keep every step exact, so the order of the roundings plays no part.
  const Tensor a = drawn(Type::u8, {m, k}, 0, 31);
  const Tensor b = drawn(Type::i8, {k, n}, -31, 31);
  const Tensor a_scale = Tensor(Type::f32, {1}).fill(0.125);
  const Tensor b_scales = Tensor(Type::f32, {n}).fill([](Index at) {
    return std::ldexp(1, -3 - static_cast<int>(at % 3));
  });
  const Tensor bias = drawn(Type::f32, {1, n}, -99, 99, 0.25);
  const Tensor c_scale = Tensor(Type::f32, {1}).fill(2);
  const Tensor c_zero = Tensor(Type::i32, {1}).fill(17);
  for (const Type c_type : {Type::u8, Type::i8}) {
    const Tensor c = Tensor(c_type, {m, n}).randomize(random);
    attributes.set_scales_mask(DNNL_ARG_SRC, 0);
    attributes.set_scales_mask(DNNL_ARG_WEIGHTS, 2);
    attributes.set_scales_mask(DNNL_ARG_DST, 0);
    attributes.set_zero_points_mask(DNNL_ARG_DST, 0);
    dnnl::post_ops their_ops;
    their_ops.append_sum(0.5, 3, memory::data_type::s8);
    their_ops.append_eltwise(algorithm::eltwise_relu, 0.25, 0);
    attributes.set_post_ops(their_ops);
    give(DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC, a_scale);
    give(DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, b_scales);
    give(DNNL_ARG_ATTR_SCALES | DNNL_ARG_DST, c_scale);
    give(DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_DST, c_zero);
    EXPECT_EQ(ours(Quantized(a, {.scale = a_scale.view()}),
                   Quantized(b, {.scale = ConstView(b_scales.view().data(), Type::f32, {1, n})}), c,
                   {.bias = bias.view(),
                    .post_ops = {sum(0.5, 3, Type::i8), relu(0.25)},
                    .out_scale = c_scale.view(),
                    .out_zero_point = c_zero.view()}),
              theirs(a, b, c, &bias));
  }
}

TEST_F(OneDnn, UnaryPostOps) {
  const std::vector<std::pair<PostOp, algorithm>> pairs{
      {{Op::abs}, algorithm::eltwise_abs},
      {{Op::exp}, algorithm::eltwise_exp},
      {{Op::log}, algorithm::eltwise_log},
      {{Op::sqrt}, algorithm::eltwise_sqrt},
      {{Op::square}, algorithm::eltwise_square},
      {{Op::tanh}, algorithm::eltwise_tanh},
      {{Op::logistic}, algorithm::eltwise_logistic},
      {{Op::round}, algorithm::eltwise_round},
      {{Op::mish}, algorithm::eltwise_mish},
      {{Op::silu}, algorithm::eltwise_swish},
      {{Op::gelu}, algorithm::eltwise_gelu_erf},
      {{Op::gelu_tanh}, algorithm::eltwise_gelu_tanh},
      {{Op::relu, 0.1}, algorithm::eltwise_relu},
      {{Op::elu, 0.7}, algorithm::eltwise_elu},
      {{Op::linear, 0.3, 2}, algorithm::eltwise_linear},
      {{Op::pow, 0.3, 1.7}, algorithm::eltwise_pow},
      {{Op::clip, -1, 2}, algorithm::eltwise_clip},
      {{Op::swish, 1.7}, algorithm::eltwise_swish},
      {{Op::hardsigmoid, 0.2, 0.4}, algorithm::eltwise_hardsigmoid},
      {{Op::hardswish, 0.2, 0.4}, algorithm::eltwise_hardswish},
      {{Op::soft_relu, -2}, algorithm::eltwise_soft_relu}};
  for (const auto& [op, their_algorithm] : pairs) {
    dnnl::post_ops their_op;
    their_op.append_eltwise(their_algorithm, static_cast<float>(op.alpha),
                            static_cast<float>(op.beta));
    expect_same_post_op(op, their_op,
                        op.op == Op::log || op.op == Op::sqrt || op.op == Op::pow ? 1 : -8);
  }
}

TEST_F(OneDnn, PostOpsWithTensors) {
  const int post_op = DNNL_ARG_ATTR_MULTIPLE_POST_OP(0);
  const std::vector<std::pair<Op, algorithm>> pairs{
      {Op::add, algorithm::binary_add}, {Op::sub, algorithm::binary_sub},
      {Op::mul, algorithm::binary_mul}, {Op::div, algorithm::binary_div},
      {Op::min, algorithm::binary_min}, {Op::max, algorithm::binary_max},
      {Op::ge, algorithm::binary_ge},   {Op::gt, algorithm::binary_gt},
      {Op::le, algorithm::binary_le},   {Op::lt, algorithm::binary_lt},
      {Op::eq, algorithm::binary_eq},   {Op::ne, algorithm::binary_ne}};
  for (const auto& [op, their_algorithm] : pairs) {
    for (const Dims& shape : {Dims{m, n}, Dims{1, n}, Dims{m, 1}}) {
      const Tensor operand = drawn(Type::f32, shape, 1, 8, 0.125);
      dnnl::post_ops their_op;
      their_op.append_binary(their_algorithm, described(operand));
      give(post_op | DNNL_ARG_SRC_1, operand);
      expect_same_post_op(binary(op, operand.view()), their_op);
    }
  }
  const Tensor slopes = drawn(Type::f32, {1, n}, -8, 8, 0.125);
  dnnl::post_ops their_prelu;
  their_prelu.append_prelu(2);
  give(post_op | DNNL_ARG_WEIGHTS, slopes);
  expect_same_post_op(prelu(slopes.view()), their_prelu);

  const Tensor condition = drawn(Type::i8, {m, n}, 0, 1);
  const Tensor otherwise = drawn(Type::f32, {m, n}, 50, 60);
  dnnl::post_ops their_select;
  their_select.append_binary(algorithm::binary_select, described(otherwise), described(condition));
  give(post_op | DNNL_ARG_SRC_1, otherwise);
  give(post_op | DNNL_ARG_SRC_2, condition);
  expect_same_post_op(select(condition.view(), otherwise.view()), their_select);
}

}  // namespace
}  // namespace tilemul::test
