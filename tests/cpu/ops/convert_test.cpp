// `convert` between any two types and layouts, against the scalar conversions.
#include "cpu/ops/convert.hpp"

#include "support/draw.hpp"

namespace tilemul::test {
namespace {

using Convert = OnEachIsa;

TEST_P(Convert, EveryLayoutGivesTheScalarConversionsValues) {
  EXPECT_TRUE(for_random_products(10, [](Random& random) -> std::string {
    const Dims shape{between(random, 1, 2), between(random, 1, 50),
                     between(random, 1, one_of<Index>(random, {40, 700}))};
    const Tensor plain = any_tensor(random, any_operand_type(random, one_in(random, 3)), shape);
    Drawer drawer(random);
    const ConstView laid_out = drawer.in_any_layout(plain);
    const Packed packed = pack(laid_out);
    const ConstView source = one_in(random, 3) ? ConstView(packed) : laid_out;
    const Tensor target = any_tensor(random, any_output_type(random), shape, true);
    const std::vector<double> values = plain.values();
    const Tensor expected = target.clone().fill([&](Index at) { return values[at]; });
    cpu::convert(isa(), source, target, {.saturate = false});
    const std::string difference = target.difference_from(expected);
    return difference.empty() ? "" : difference + describe_view(source) + describe_view(target);
  }));
}

TEST_P(Convert, AxesAreJoinedOnlyWhereBothTensorsAllowIt) {
  EXPECT_TRUE(for_random_products(30, [](Random& random) -> std::string {
    Dims shape;
    for (Index rank = between(random, 0, 4); rank > 0; --rank)
      shape.push_back(one_of<Index>(random, {1, 1, 2, 3, 9}));
    const auto tensor = [&](Type type, bool is_output) {
      return Tensor(type, shape, any_arrangement(random, type, shape, is_output));
    };
    const Tensor source = tensor(Type::f32, false).randomize(random);
    const Tensor target = tensor(one_of(random, {Type::f32, Type::f16, Type::i8}), true);
    const std::vector<double> values = source.values();
    const Tensor expected = target.clone().fill([&](Index at) { return values[at]; });
    cpu::convert(isa(), source, target, {.saturate = false});
    const std::string difference = target.difference_from(expected);
    return difference.empty() ? "" : difference + describe_view(source) + describe_view(target);
  }));
}

TILEMUL_ON_EACH_ISA(Convert, floats);

}  // namespace
}  // namespace tilemul::test
