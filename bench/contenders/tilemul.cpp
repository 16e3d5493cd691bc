// tilemul, through its shared library. Variants: "plan", "repeatable", or a schedule's name.
#include "tilemul/tilemul.hpp"

#include "contender.hpp"

namespace bench {
namespace {

tilemul::ConstView operand(const Buffer& data, tilemul::Type type, int rows, int columns,
                           bool transposed) {
  if (transposed) return {data.get(), type, {rows, columns}, {1, rows}};
  return {data.get(), type, {rows, columns}};
}

}  // namespace

std::string version() { return tilemul::info().version; }

Runner prepare(const Case& problem, const std::string& variant) {
  tilemul::Options options;
  if (variant == "repeatable") {
    options.determinism = tilemul::Determinism::repeatable;
  } else if (!variant.empty() && variant != "plan") {
    options.schedule = tilemul::parse_schedule(variant);
  }
  const auto a = [&problem] {
    return operand(problem.a, problem.type, problem.m, problem.k, problem.a_transposed);
  };
  const auto b = [&problem] {
    return operand(problem.b, problem.type, problem.k, problem.n, problem.b_transposed);
  };
  const auto c = [&problem] {
    const bool wide = problem.type == tilemul::Type::f64;
    return tilemul::View(problem.c.get(), wide ? problem.type : tilemul::Type::f32,
                         {problem.m, problem.n});
  };

  if (variant == "plan") {
    const tilemul::Tensors tensors{problem.a.get(), problem.b.get(), problem.c.get()};
    return looping(1, [plan = tilemul::Plan(a(), b(), c()), tensors](auto) { plan.run(tensors); });
  }
  // The views are made in every call, as a user's would be.
  if (!problem.constant_b)
    return looping(1, [=](auto) { tilemul::matmul(a(), b(), c(), options); });
  std::vector<tilemul::Packed> weights;
  while (weights.size() < problem.copies) weights.push_back(tilemul::pack(b()));
  return looping(problem.copies,
                 [=](std::size_t copy) { tilemul::matmul(a(), weights[copy], c(), options); });
}

}  // namespace bench
