// oneDNN: a matmul primitive made beforehand, or with the variant "sgemm" its BLAS-style call.
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

#include "contender.hpp"

namespace bench {
namespace {

using dnnl::memory;
using tilemul::Type;

memory::desc describe(Type type, int rows, int columns, bool transposed) {
  const std::unordered_map<Type, memory::data_type> types{
      {Type::f64, memory::data_type::f64},      {Type::f32, memory::data_type::f32},
      {Type::f16, memory::data_type::f16},      {Type::bf16, memory::data_type::bf16},
      {Type::e4m3, memory::data_type::f8_e4m3}, {Type::i32, memory::data_type::s32},
      {Type::i8, memory::data_type::s8},        {Type::u8, memory::data_type::u8}};
  return {{rows, columns},
          types.at(type),
          transposed ? memory::format_tag::ba : memory::format_tag::ab};
}

Runner primitive(const Case& p) {
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const dnnl::stream stream(engine);
  const memory a(describe(p.a_type(), p.m, p.k, p.a_transposed), engine, p.a.get());
  memory b(describe(p.type, p.k, p.n, p.b_transposed), engine, p.b.get());
  const memory c(describe(p.c_type(), p.m, p.n, false), engine, p.c.get());
  const memory::desc any_layout({p.k, p.n}, b.get_desc().get_data_type(), memory::format_tag::any);
  const dnnl::matmul::primitive_desc chosen(engine, a.get_desc(),
                                            p.constant_b ? any_layout : b.get_desc(), c.get_desc(),
                                            {}, /*allow_empty=*/true);
  if (!chosen || std::string(chosen.impl_info_str()).starts_with("ref")) {
    throw Unsupported("no fast kernel");
  }
  std::vector<Buffer> storage;
  std::vector<std::unordered_map<int, memory>> arguments;
  while (arguments.size() < p.copies) {
    memory weights = b;
    if (p.constant_b) {
      storage.push_back(allocate(chosen.weights_desc().get_size()));
      weights = memory(chosen.weights_desc(), engine, storage.back().get());
      dnnl::reorder(b, weights).execute(stream, b, weights);
    }
    arguments.push_back({{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_DST, c}});
  }
  return looping(p.copies, [matmul = dnnl::matmul(chosen), engine, stream, storage, arguments](
                               std::size_t copy) { matmul.execute(stream, arguments[copy]); });
}

}  // namespace

std::string version() {
  const dnnl::version_t& release = *dnnl::version();
  return std::to_string(release.major) + "." + std::to_string(release.minor) + "." +
         std::to_string(release.patch);
}

Runner prepare(const Case& problem, const std::string& variant) {
  if (problem.type == Type::i4) throw Unsupported("-");
  if (variant != "sgemm") return primitive(problem);
  if (problem.type != Type::f32 || problem.constant_b) throw Unsupported("-");
  return looping(1, [&p = problem](auto) {
    dnnl_sgemm(p.a_transposed ? 'T' : 'N', p.b_transposed ? 'T' : 'N', p.m, p.n, p.k, 1,
               reinterpret_cast<float*>(p.a.get()), p.lda(), reinterpret_cast<float*>(p.b.get()),
               p.ldb(), 0, reinterpret_cast<float*>(p.c.get()), p.n);
  });
}

}  // namespace bench
