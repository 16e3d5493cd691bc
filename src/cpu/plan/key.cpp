// A problem's key.
#include "cpu/plan/key.hpp"

#include "cpu/finish/in_kernel.hpp"
#include "cpu/plan/slabs.hpp"

namespace tilemul::cpu {

PlanKey key_of(const Problem& problem, const Request& request) {
  const auto bytes = [](auto... small) {
    static_assert(sizeof...(small) <= 8);
    std::uint64_t word = 0;
    ((word = (word << 8U) | static_cast<std::uint8_t>(small)), ...);
    return static_cast<std::int64_t>(word);
  };
  const auto& [a, b, c, bias] =
      std::array<MatrixLayout, 4>{problem.a, problem.b, problem.c, problem.bias};
  const Scaling& left = problem.a_scaling();
  const Scaling& right = problem.b_scaling();
  return {
      problem.m,
      problem.n,
      problem.k,
      problem.batch,
      a.row_stride,
      a.column_stride,
      b.row_stride,
      b.column_stride,
      c.row_stride,
      c.column_stride,
      bias.row_stride,
      bias.column_stride,
      left.group(),
      right.group(),
      request.workers,
      bytes(a.type, a.layout, b.type, b.layout, c.type, c.layout, bias.type, bias.layout),
      bytes(problem.accumulator, problem.precision, problem.summation, problem.beta == 0,
            bool{left.zero_point}, left.scale_varies, bool{right.zero_point}, right.scale_varies),
      bytes(has_epilogue_steps(problem), attributes_reach_epilogue(problem), has_factors(problem),
            has_simple_steps(problem), bias_joins_sum(problem)),
      bytes(request.exact_workers, request.schedule, request.determinism,
            products_per_slab(problem, request) != 0)};
}

}  // namespace tilemul::cpu
