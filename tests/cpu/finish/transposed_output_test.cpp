// Sums that reach C only by being turned, since the kernel's lanes ran down C's columns.
#include "support/dense_case.hpp"

namespace tilemul::test {
namespace {

class TransposedOutput : public OnEachIsa {};

std::optional<cpu::Choice> as_given(std::span<const cpu::Choice> choices) {
  return choices.front();
}

TEST_P(TransposedOutput, IsWholeWithAnyRowsLeftOver) {
  Random random(1);
  for (const Type type : {Type::f32, Type::f64}) {
    for (Index m = 2; m <= 53; ++m) {
      // The widest are too many sums to be turned at once.
      for (const Index n : {between(random, 1, 7), between(random, 8, 70), 400 + m}) {
        const Case given(random, {type, type}, m, n, 19, 4);
        const Tensor expected = expected_product(given.a, given.b, given.c);
        const std::string plan = multiply_by_choice(isa(), cpu::machine().tuning, given.a, given.b,
                                                    given.c, {}, as_given);
        EXPECT_EQ(given.c.difference_from(expected), "") << given.name << "; " << plan;
      }
    }
  }
}

TILEMUL_ON_EACH_ISA(TransposedOutput, floats_and_integers);

}  // namespace
}  // namespace tilemul::test
