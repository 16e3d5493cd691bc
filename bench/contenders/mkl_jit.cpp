// The kernels that MKL generates for one small shape. Where it generates none, as on some CPUs of
// other makers, it hands out its usual routine.
#include <array>

#include "contender.hpp"

// NOLINTBEGIN(readability-identifier-naming): MKL's names
extern "C" {
using JitKernel = void (*)(void* jitter, const void* a, const void* b, void* c);
int mkl_cblas_jit_create_sgemm(void** jitter, int order, int a_form, int b_form, int m, int n,
                               int k, float alpha, int lda, int ldb, float beta, int ldc);
JitKernel mkl_jit_get_sgemm_ptr(const void* jitter);
int mkl_jit_destroy(void* jitter);
void MKL_Get_Version_String(char* text, int length);
}
// NOLINTEND(readability-identifier-naming)

namespace bench {

std::string version() {
  std::array<char, 200> text{};
  MKL_Get_Version_String(text.data(), text.size() - 1);
  return text.data();
}

Runner prepare(const Case& problem, const std::string& /*variant*/) {
  if (problem.type != tilemul::Type::f32 || problem.batch != 1) throw Unsupported("-");
  constexpr int row_major = 101;
  constexpr int failed = 2;
  const auto form = [](bool is_transposed) { return is_transposed ? 112 : 111; };
  void* made = nullptr;
  if (mkl_cblas_jit_create_sgemm(&made, row_major, form(problem.a_transposed),
                                 form(problem.b_transposed), problem.m, problem.n, problem.k, 1,
                                 problem.lda(), problem.ldb(), 0, problem.n) == failed)
    throw Unsupported("no kernel");
  return looping(1, [jitter = std::shared_ptr<void>(made, &mkl_jit_destroy),
                     kernel = mkl_jit_get_sgemm_ptr(made), &problem](auto) {
    kernel(jitter.get(), problem.a.get(), problem.b.get(), problem.c.get());
  });
}

}  // namespace bench
