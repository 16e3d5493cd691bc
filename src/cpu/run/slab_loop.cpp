// Decoding, multiplying and finishing slabs.
#include "cpu/run/slab_loop.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "cpu/finish/epilogue.hpp"
#include "cpu/plan/slabs.hpp"
#include "cpu/run/driver.hpp"
#include "cpu/stage/dequantize.hpp"

namespace tilemul::cpu {
namespace {

/// Where the kernels find one operand of each product of a slab.
struct Supplied {
  const std::byte* first;
  Index stride;
};

Supplied supply(const Plan& plan, const Problem& problem, Role role, const Pointers& first,
                Index count, std::byte* buffer) {
  const Offsets& strides = problem.batch_axes[0].strides;
  const Index stride = role == Role::a ? strides.a : strides.b;
  Source source = source_of(problem, role, first);
  if (is_readable(problem, role) || plan.blocking.kernel->a != AFormat::floats)
    return {source.data, stride};
  const Passes& passes = *plan.set->passes;
  const Index elements = problem.rows_of(role) * problem.columns_of(role);
  source.layout.row_stride = 0;
  source.layout.column_stride = size_of(source.layout.type);
  decode_rows(passes, source, {0, 1}, {0, stride == 0 ? elements : count * elements}, {buffer, 0});
  return {buffer, stride == 0 ? 0 : elements * passes.element()};
}

void repeat_bias(const Problem& problem, const std::byte* bias, Index count, std::byte* target) {
  const auto row_bytes = static_cast<std::size_t>(problem.n * problem.bias.column_stride);
  for (Index product = 0; product < count; ++product) {
    for (Index row = 0; row < problem.m; ++row, target += row_bytes)
      std::memcpy(target, bias + (row * problem.bias.row_stride), row_bytes);
  }
}

}  // namespace

void multiply_slabs(const Plan& plan, const Problem& problem, const Pointers& data, Range products,
                    std::byte* scratch) {
  const Passes& passes = *plan.set->passes;
  const BatchAxis& axis = problem.batch_axes[0];
  const Index outputs = problem.m * problem.n;
  const Index most = std::min({plan.slab_products, axis.size, products.size()});
  std::byte* const sums = scratch + (2 * slab_bytes);
  std::byte* const biases = scratch + (3 * slab_bytes);
  const std::byte* repeated = nullptr;
  for (Index number = products.begin; number < products.end;) {
    // A slab ends with the innermost axis.
    const Index count = std::min({most, products.end - number, axis.size - (number % axis.size)});
    Pointers first = problem.item(data, number);
    const Supplied a = supply(plan, problem, Role::a, first, count, scratch);
    const Supplied b = supply(plan, problem, Role::b, first, count, scratch + slab_bytes);
    for (Index product = 0; product < count; ++product) {
      plan.cover.run(plan.walk, a.first + (product * a.stride), b.first + (product * b.stride),
                     sums + (product * outputs * passes.element()), &no_inputs);
    }
    if (problem.has_bias && axis.strides.bias == 0) {
      if (first.bias != repeated) repeat_bias(problem, first.bias, most, biases);
      repeated = std::exchange(first.bias, biases);
    }
    finish_block(passes, problem, first, {{sums, 0}, passes.type}, {0, 1}, {0, count * outputs});
    number += count;
  }
}

}  // namespace tilemul::cpu
