// Running a product on a chosen instruction set.
#include "support/product.hpp"

#include <utility>

#include "cpu/float_modes.hpp"
#include "cpu/plan.hpp"
#include "reference/reference.hpp"

namespace tilemul::test {

std::string multiply_on(const cpu::Isa& isa, const cpu::Caches& caches, const ConstView& a,
                        const ConstView& b, const View& c, const Options& options) {
  const cpu::DefaultFloatModes modes;
  Problem problem = describe(a, b, c, options);
  const cpu::Plan plan(problem, {&isa, caches, std::max(options.threads, 1), true, options.schedule,
                                 options.determinism.value_or(Determinism::portable)});
  Pointers data{static_cast<const std::byte*>(a.data()), static_cast<const std::byte*>(b.data()),
                static_cast<std::byte*>(c.data()),
                options.bias ? static_cast<const std::byte*>(options.bias->data()) : nullptr};
  if (problem.transposed) std::swap(data.a, data.b);
  const Tensor workspace(Type::f16, {ceil_div(plan.workspace_bytes(), 2)}, {.misalignment = 1});
  plan.run(data, options.executor, static_cast<std::byte*>(workspace.view().data()));
  return plan.summary();
}

Tensor expected_product(const ConstView& a, const ConstView& b, const Tensor& c,
                        const Options& options) {
  Tensor expected = c.clone();
  reference::matmul(a, b, expected, options);
  return expected;
}

}  // namespace tilemul::test
