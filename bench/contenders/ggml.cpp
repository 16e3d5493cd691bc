// ggml, built for this machine with its tinyBLAS kernels: one planned graph for each copy of B.
// The variant "repack" first interleaves Q4_0 weights, as llama.cpp does when it loads a model.
#include <ggml-cpu.h>
#include <ggml.h>
#include <sys/mman.h>

#include <cstring>

#include "contender.hpp"

namespace bench {
namespace {

using tilemul::Type;

struct Graph {
  ggml_cgraph* nodes;
  ggml_cplan plan;
  std::shared_ptr<void> weights;
  Buffer work;
};

/// Each block is an f16 scale and 16 bytes, which hold codes j and j + 16, with 8 added.
Buffer as_q4_0(const Case& problem) {
  const Buffer result = allocate(ggml_row_size(GGML_TYPE_Q4_0, problem.k) * problem.n);
  std::byte* target = result.get();
  for (std::int64_t block = 0; block < std::int64_t{problem.k} / group_size * problem.n; ++block) {
    target = std::copy_n(problem.scales.get() + (2 * block), 2, target);
    const auto code = [&](int j) {
      return ((problem.b.get()[(block * 16) + (j / 2)] >> (j % 2 * 4)) ^ std::byte{8}) &
             std::byte{15};
    };
    for (int j = 0; j < 16; ++j) *target++ = code(j) | (code(j + 16) << 4);
  }
  return result;
}

/// Gives `tensor` a copy of `weights`, which the result keeps alive.
std::shared_ptr<void> place(ggml_tensor* tensor, const Buffer& weights, bool repacks) {
  const std::size_t bytes = ggml_nbytes(tensor);
  if (!repacks) {
    const Buffer copy = allocate(bytes);
    tensor->data = std::memcpy(copy.get(), weights.get(), bytes);
    return copy;
  }
  ggml_backend_reg* const cpu = ggml_backend_cpu_reg();
  const auto extra_types = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(
      ggml_backend_reg_get_proc_address(cpu, "ggml_backend_dev_get_extra_bufts"));
  const ggml_backend_buffer_type_t* type = extra_types(ggml_backend_reg_dev_get(cpu, 0));
  while (*type != nullptr && std::string(ggml_backend_buft_name(*type)) != "CPU_REPACK") ++type;
  if (*type == nullptr) throw Unsupported("-");
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  const std::shared_ptr<ggml_backend_buffer> buffer(
      ggml_backend_buft_alloc_buffer(*type, bytes + (2 * huge_page)), ggml_backend_buffer_free);
  auto* start = static_cast<std::byte*>(ggml_backend_buffer_get_base(buffer.get()));
  start += -reinterpret_cast<std::uintptr_t>(start) % huge_page;
  madvise(start, bytes + huge_page, MADV_HUGEPAGE);
  ggml_backend_tensor_alloc(buffer.get(), tensor, start);
  if (tensor->extra == nullptr) throw Unsupported("-");
  ggml_backend_tensor_set(tensor, weights.get(), 0, bytes);
  return buffer;
}

}  // namespace

std::string version() { return ggml_version(); }

Runner prepare(const Case& problem, const std::string& variant) {
  ggml_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  const bool q4 = problem.type == Type::i4;
  if (!q4 && (problem.is_narrow() || !variant.empty())) throw Unsupported("-");
  if (problem.type == Type::f64) throw Unsupported("no f64");
  if (problem.batch > 1) throw Unsupported("-");
  if (problem.a_transposed || !problem.b_transposed) throw Unsupported("layout nt only");
  ggml_type type = GGML_TYPE_F32;
  if (problem.a_type() != Type::f32)
    type = problem.type == Type::f16 ? GGML_TYPE_F16 : GGML_TYPE_BF16;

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
  const Buffer stored = q4 ? as_q4_0(problem) : problem.b;
  while (graphs.size() < problem.copies) {
    ggml_tensor* const a = ggml_new_tensor_2d(context.get(), type, problem.k, problem.m);
    ggml_tensor* const b =
        ggml_new_tensor_2d(context.get(), q4 ? GGML_TYPE_Q4_0 : type, problem.k, problem.n);
    ggml_tensor* const c = ggml_mul_mat(context.get(), b, a);
    a->data = problem.a.get();
    const std::shared_ptr<void> weights = place(b, stored, variant == "repack");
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
