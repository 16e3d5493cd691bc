// A grouped product has the bits of one product for each group.
#include <gmock/gmock.h>

#include <numeric>

#include "api/grouped_matmul.hpp"
#include "base/text.hpp"
#include "cpu/machine/float_modes.hpp"
#include "format/matrix.hpp"
#include "reference/reference.hpp"
#include "support/draw.hpp"

namespace tilemul::test {
namespace {

using testing::HasSubstr;

/// Matrix `index` of a strided batch.
ConstView matrix(const ConstView& batch, Index index) {
  const Dims& strides = batch.byte_strides();
  const Index offset = batch.shape()[0] == 1 ? 0 : index * strides[0];
  return {static_cast<const std::byte*>(batch.data()) + offset,
          batch.type(),
          {batch.shape()[1], batch.shape()[2]},
          ByteStrides({strides[1], strides[2]})};
}

Quantized matrix_with_scales(const ConstView& batch, Index index) {
  Quantization own = batch.quantization();
  for (Parameter* parameter : {&own.scale, &own.zero_point, &own.global_scale}) {
    if (const ConstView* tensor = parameter->tensor()) *parameter = matrix(*tensor, index);
  }
  return {matrix(batch, index), own};
}

class Grouped : public OnEachIsa {
 protected:
  static std::string multiply_groups(const ConstView& a, GroupWeights weights,
                                     std::span<const std::int64_t> offsets, const View& c,
                                     const Options& options, const cpu::Tuning& tuning) {
    const cpu::DefaultFloatModes modes;
    std::string plan;
    run_grouped(a, weights, offsets, c, options, request_on(isa(), tuning, options), &plan);
    return plan;
  }

  static std::string check(Random& random) {
    std::vector<std::int64_t> offsets(between(random, 1, 7));
    for (auto& rows : offsets)
      rows = between(random, 0, one_of<Index>(random, {0, 2, 2, 9, 9, 30, 130}));
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    const Index groups = std::ssize(offsets);
    const Index m = offsets.back();
    const auto k = one_of<Index>(random, {0, 5, 64, 64, 300, 300, 700});
    const Index n =
        between(random, 1, std::min<Index>(150, 1 + (1'000'000 / ((m * k * groups) + 1))));

    Drawer drawer(random);
    const bool integers = one_in(random, 3);
    const auto a = drawer.operand(any_operand_type(random, integers), {m, k}, -1);
    const auto b = drawer.operand(any_operand_type(random, integers), {groups, k, n}, -2);
    const Tensor c = any_tensor(random, any_output_type(random), {m, n}, true);
    const Tensor bias = any_tensor(random, one_of(random, {Type::f32, Type::i32}), {groups, 1, n});
    ReverseExecutor reverse;
    Options options;
    if (is_integer(b.plain.type()) && !a.plain.is_quantized() && one_in(random, 2))
      options.precision = Precision::int8;
    drawer.draw_epilogue(c, options);
    draw_scheduling(random, options, reverse);
    const bool has_bias =
        options.bias && (bias.view().type() != Type::i32 || !refuses_i32_bias(a.plain, b.plain));
    options.bias.reset();

    // Each group's rows come from the product of all of A with that group's weights.
    std::vector<double> wanted;
    std::vector<Quantized> matrices;
    for (Index group = 0; group < groups; ++group) {
      if (has_bias) options.bias = matrix(bias, group);
      const auto all =
          expected_product(a.plain, matrices.emplace_back(matrix_with_scales(b.plain, group)), c,
                           options)
              .values();
      wanted.insert(wanted.end(), all.begin() + std::ssize(wanted),
                    all.begin() + (offsets[group] * n));
    }
    const Tensor expected = c.clone().fill([&](Index position) { return wanted[position]; });

    const Dims& strides = bias.view().byte_strides();
    if (has_bias) {
      options.bias = ConstView(bias.view().data(), bias.view().type(), {groups, n},
                               ByteStrides({strides[0], strides[2]}));
    }
    const std::vector<ConstView> list(matrices.begin(), matrices.end());
    const GroupWeights weights =
        one_in(random, 3) ? GroupWeights{list, true} : GroupWeights{{&b.laid_out, 1}, false};
    const std::string plan =
        multiply_groups(a.laid_out, weights, offsets, c, options, any_tuning(random));
    const std::string difference = c.difference_from(expected);
    if (difference.empty()) return "";
    return text(difference, ": ", describe_view(a.laid_out), describe_view(weights.views[0]),
                describe_view(c), plan);
  }
};

TEST_P(Grouped, EqualsAProductForEachGroup) { EXPECT_TRUE(for_random_products(3, check)); }

TEST_P(Grouped, AFewDeepGroupsShareTheirTilesAlongK) {
  const Tensor a = Tensor(Type::i8, {5, 40'000}).fill(-128);
  const Tensor b = Tensor(Type::u8, {4, 40'000, 3}).fill([](Index position) {
    return real(252 + (position / 120'000));
  });
  const Tensor c(Type::i32, {5, 3});
  const ConstView weights = b.view();
  const std::string plan =
      multiply_groups(a, {{&weights, 1}, false}, std::array<std::int64_t, 4>{1, 1, 5, 5}, c,
                      {.threads = 7}, cpu::machine().tuning);
  EXPECT_THAT(plan, HasSubstr("(2 shared"));
  const Tensor expected =
      c.clone().fill([](Index position) { return -128.0 * 40'000 * (position < 3 ? 252 : 254); });
  EXPECT_EQ(c.difference_from(expected), "");
}

TILEMUL_ON_EACH_ISA(Grouped, floats_and_integers);

TEST(GroupedMatmul, ListedWeightsMayBePackedApartWithNumbersOfTheirOwn) {
  const Tensor a = Tensor(Type::f32, {3, 2}).fill({1, 2, 3, 4, 5, 6});
  const Tensor codes = Tensor(Type::i8, {2, 1}).fill({1, 10});
  const Quantized half(codes, {.scale = 0.5});
  const Quantized twice(codes, {.scale = 2});
  const std::array<std::int64_t, 2> offsets{1, 3};
  const Tensor c(Type::f32, {3, 1});
  grouped_matmul(a, std::vector<ConstView>{half, twice}, offsets, c);
  EXPECT_THAT(c.values(), testing::ElementsAre(10.5, 86, 130));
  const std::array packed{pack(Quantized(codes, {2, 3})), pack(Quantized(codes, {0.5, -3}))};
  grouped_matmul(a, std::vector<ConstView>{packed[0], packed[1]}, offsets, c);
  EXPECT_THAT(c.values(), testing::ElementsAre(24, 32, 49));
}

TEST(GroupedMatmul, BadInputIsNamedAndLeavesTheOutput) {
  const Tensor a(Type::f32, {3, 2});
  const Tensor b(Type::f32, {2, 2, 4});
  const Tensor c = Tensor(Type::f32, {3, 4}).fill(7);
  const auto refused = [&](const auto& weights, const std::vector<std::int64_t>& offsets,
                           const char* cause, const Options& options = {}) {
    EXPECT_THAT([&] { grouped_matmul(a, weights, offsets, c, options); },
                testing::ThrowsMessage<Error>(HasSubstr(cause)));
  };
  refused(b.view(), {3}, "1 offsets but 2 matrices");
  refused(b.view(), {2, 1}, "offsets[1] is 1, below 2");
  refused(b.view(), {-1, 3}, "offsets[0] is -1");
  refused(b.view(), {1, 2}, "end at row 2 but a has 3");
  refused(matrix(b, 0), {3}, "[E, K, N]");
  refused(b.view(), {1, 3}, "bias has shape [3, 4]", {.bias = c.view()});
  refused(b.view(), {1, 3}, "post-op tensor 1 has shape",
          {.post_ops = {mul(ConstView(b.view().data(), Type::f32, {2, 1, 4}))}});
  refused(std::vector<ConstView>{}, {}, "empty list");
  refused(std::vector<ConstView>{matrix(b, 0), Tensor(Type::f16, {2, 4}).view()}, {1, 3},
          "weights[1] differs");
  EXPECT_THAT(c.values(), testing::Each(7));
}

}  // namespace
}  // namespace tilemul::test
