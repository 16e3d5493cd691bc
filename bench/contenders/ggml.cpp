// ggml, built for this machine with its tinyBLAS kernels: one planned graph for each copy of B.
#include <ggml-cpu.h>
#include <ggml.h>

#include "contender.hpp"

namespace bench {
namespace {

using tilemul::Type;

struct Graph {
  ggml_cgraph* nodes;
  ggml_cplan plan;
  Buffer weights;
  Buffer work;
};

}  // namespace

std::string version() { return ggml_version(); }

Runner prepare(const Case& problem, const std::string& /*variant*/) {
  if (problem.type == Type::f64) throw Unsupported("no f64");
  if (problem.a_transposed || !problem.b_transposed) throw Unsupported("layout nt only");
  ggml_type type = GGML_TYPE_F32;
  if (problem.type != Type::f32) type = problem.type == Type::f16 ? GGML_TYPE_F16 : GGML_TYPE_BF16;

  constexpr std::size_t graph_size = 8;
  const std::size_t per_graph =
      (3 * ggml_tensor_overhead()) + ggml_graph_overhead_custom(graph_size, false);
  const std::shared_ptr<ggml_context> context(
      ggml_init({.mem_size = problem.copies * per_graph, .mem_buffer = nullptr, .no_alloc = true}),
      ggml_free);
  ggml_threadpool_params parameters = ggml_threadpool_params_default(problem.threads);
  const std::shared_ptr<ggml_threadpool> pool(ggml_threadpool_new(&parameters),
                                              ggml_threadpool_free);

  std::vector<Graph> graphs;
  for (const Buffer& weights : problem.plain_copies()) {
    ggml_tensor* const a = ggml_new_tensor_2d(context.get(), type, problem.k, problem.m);
    ggml_tensor* const b = ggml_new_tensor_2d(context.get(), type, problem.k, problem.n);
    ggml_tensor* const c = ggml_mul_mat(context.get(), b, a);
    a->data = problem.a.get();
    b->data = weights.get();
    c->data = problem.c.get();
    ggml_cgraph* const nodes = ggml_new_graph_custom(context.get(), graph_size, false);
    ggml_build_forward_expand(nodes, c);
    ggml_cplan plan = ggml_graph_plan(nodes, problem.threads, pool.get());
    const Buffer work = allocate(plan.work_size);
    plan.work_data = reinterpret_cast<std::uint8_t*>(work.get());
    graphs.push_back({nodes, plan, weights, work});
  }
  return looping(problem.copies, [context, pool, graphs](std::size_t copy) mutable {
    ggml_graph_compute(graphs[copy].nodes, &graphs[copy].plan);
  });
}

}  // namespace bench
