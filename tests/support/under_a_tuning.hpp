// Dense products under a tuning row of the test's choice, so that every machine tries its plans.
#pragma once

#include "support/dense_case.hpp"

namespace tilemul::test {

class UnderATuning : public OnEachIsa {
 protected:
  /// Multiplies into `c`, and returns the plan.
  static std::string expect_reference(const cpu::Tuning& tuning, const Case& given, const Tensor& c,
                                      const Options& options = {}) {
    const Tensor expected = expected_product(given.a, given.b, c, options);
    std::string plan = multiply_on(isa(), tuning, given.a, given.b, c, options);
    EXPECT_EQ(c.difference_from(expected), "") << given.name << "; " << plan;
    return plan;
  }

  static cpu::Plan plan_of(const cpu::Tuning& tuning, const Case& given, const Tensor& c,
                           const Options& options) {
    return plan_on(isa(), tuning, given.a, given.b, c, options);
  }
};

inline const cpu::Tuning& zen5_row() {
  return *std::ranges::find(cpu::tuning_rows(), "Zen 5", &cpu::Tuning::name);
}

}  // namespace tilemul::test
