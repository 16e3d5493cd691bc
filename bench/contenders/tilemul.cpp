// tilemul, through its shared library. Variants: "plan", "repeatable", or a schedule's name.
#include "tilemul/tilemul.hpp"

#include "contender.hpp"

namespace bench {

std::string version() { return tilemul::info().version; }

Runner prepare(const Case& problem, const std::string& variant) {
  tilemul::Options options;
  if (problem.type == tilemul::Type::i4) options.precision = tilemul::Precision::int8;
  if (variant == "repeatable") {
    options.determinism = tilemul::Determinism::repeatable;
  } else if (!variant.empty() && variant != "plan") {
    options.schedule = tilemul::parse_schedule(variant);
  }
  const auto a = [&problem, type = problem.a_type()] {
    return matrix(problem.a, type, problem.m, problem.k, problem.a_transposed);
  };
  const auto b = [&problem] {
    return matrix(problem.b, problem.type, problem.k, problem.n, problem.b_transposed);
  };
  const auto c = [&problem, type = problem.c_type()] {
    return matrix(problem.c, type, problem.m, problem.n, problem.c_transposed);
  };

  if (problem.batch > 1) {
    return looping(1, [options, &p = problem](auto) {
      tilemul::matmul(matrices(p.a, p.a_type(), p.batch, p.m, p.k, p.a_transposed),
                      matrices(p.b, p.type, p.batch, p.k, p.n, p.b_transposed),
                      matrices(p.c, p.c_type(), p.batch, p.m, p.n, p.c_transposed), options);
    });
  }
  if (variant == "plan") {
    const tilemul::Tensors tensors{problem.a.get(), problem.b.get(), problem.c.get()};
    return looping(1, [plan = tilemul::Plan(a(), b(), c()), tensors](auto) { plan.run(tensors); });
  }
  if (!problem.constant_b && problem.scales) {
    return looping(1, [=, weights = weights_of(problem)](auto) {
      tilemul::matmul(a(), weights, c(), options);
    });
  }
  // The views are made in every call, as a user's would be.
  if (!problem.constant_b && variant.empty())
    return looping(1, [=](auto) { tilemul::matmul(a(), b(), c()); });
  if (!problem.constant_b)
    return looping(1, [=](auto) { tilemul::matmul(a(), b(), c(), options); });
  std::vector<tilemul::Packed> weights;
  while (weights.size() < problem.copies) weights.push_back(tilemul::pack(weights_of(problem)));
  return looping(problem.copies,
                 [=](std::size_t copy) { tilemul::matmul(a(), weights[copy], c(), options); });
}

}  // namespace bench
