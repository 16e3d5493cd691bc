// oneDNN: a matmul primitive made beforehand, or with the variant "gemm" its BLAS-style calls.
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

#include "contender.hpp"

namespace bench {
namespace {

using dnnl::memory;
using tilemul::Type;

memory::desc describe(Type type, int batch, int rows, int columns, bool transposed) {
  const std::unordered_map<Type, memory::data_type> types{
      {Type::f64, memory::data_type::f64},      {Type::f32, memory::data_type::f32},
      {Type::f16, memory::data_type::f16},      {Type::bf16, memory::data_type::bf16},
      {Type::e4m3, memory::data_type::f8_e4m3}, {Type::i32, memory::data_type::s32},
      {Type::i8, memory::data_type::s8},        {Type::u8, memory::data_type::u8}};
  if (batch > 1) {
    return {{batch, rows, columns},
            types.at(type),
            transposed ? memory::format_tag::acb : memory::format_tag::abc};
  }
  return {{rows, columns},
          types.at(type),
          transposed ? memory::format_tag::ba : memory::format_tag::ab};
}

Runner primitive(const Case& p) {
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const dnnl::stream stream(engine);
  const memory a(describe(p.a_type(), p.batch, p.m, p.k, p.a_transposed), engine, p.a.get());
  memory b(describe(p.type, p.batch, p.k, p.n, p.b_transposed), engine, p.b.get());
  const memory c(describe(p.c_type(), p.batch, p.m, p.n, false), engine, p.c.get());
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
  if (variant != "gemm") return primitive(problem);
  if (problem.constant_b) throw Unsupported("-");
  const Case& p = problem;
  const char a_form = p.a_transposed ? 'T' : 'N';
  const char b_form = p.b_transposed ? 'T' : 'N';
  if (p.type == Type::i8) {
    return looping_over_batch(p, {p.b}, [=, &p](void* a, void* b, void* c) {
      constexpr std::int32_t no_offset = 0;
      dnnl_gemm_u8s8s32(a_form, b_form, 'F', p.m, p.n, p.k, 1, static_cast<std::uint8_t*>(a),
                        p.lda(), 0, static_cast<std::int8_t*>(b), p.ldb(), 0, 0,
                        static_cast<std::int32_t*>(c), p.n, &no_offset);
    });
  }
  if (p.type != Type::f32) throw Unsupported("-");
  return looping_over_batch(p, {p.b}, [=, &p](void* a, void* b, void* c) {
    dnnl_sgemm(a_form, b_form, p.m, p.n, p.k, 1, static_cast<float*>(a), p.lda(),
               static_cast<float*>(b), p.ldb(), 0, static_cast<float*>(c), p.n);
  });
}

}  // namespace bench
