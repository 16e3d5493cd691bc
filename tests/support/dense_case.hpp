// Small products whose operands are dense, and end at an unmapped page.
#pragma once

#include "base/text.hpp"
#include "support/product.hpp"

namespace tilemul::test {

using Types = std::pair<Type, Type>;

/// Bytes take their whole range. Floats are small whole numbers, so that no order of a sum rounds.
inline Tensor operand(Random& random, Type type, const Dims& shape, bool by_columns) {
  Arrangement arrangement = by_columns ? column_major(type, shape) : Arrangement{};
  arrangement.guard = one_in(random, 4) ? Guard::before : Guard::after;
  const Tensor tensor(type, shape, arrangement);
  if (is_integer(type)) return tensor.randomize(random);
  return tensor.fill([&](Index) { return real(between(random, -9, 9)); });
}

/// Bits 0, 1 and 2 of `layout` store A, B and C by columns.
struct Case {
  Case(Random& random, Types types, Index m, Index n, Index k, unsigned layout)
      : a(operand(random, types.first, {m, k}, (layout & 1U) != 0)),
        b(operand(random, types.second, {k, n}, (layout & 2U) != 0)),
        c(operand(random,
                  is_integer(types.first) ? Type::i32 : accumulator_of(types.first, types.second),
                  {m, n}, (layout & 4U) != 0)),
        name(text(name_of(types.first), " by ", name_of(types.second), ", ", m, "x", n, "x", k,
                  " in layout ", layout)) {}

  Tensor a;
  Tensor b;
  Tensor c;
  std::string name;
};

inline auto first_with(const cpu::Kernel& kernel) {
  return [&kernel](std::span<const cpu::Choice> choices) {
    const auto found = std::ranges::find(choices, &kernel, &cpu::Choice::kernel);
    return found == choices.end() ? std::nullopt : std::optional(*found);
  };
}

}  // namespace tilemul::test
