// libxsmm: one kernel, generated beforehand for the exact shape, on one thread.
#include "contender.hpp"

// After the standard headers, which it breaks by undefining a macro of theirs.
#include <libxsmm.h>

namespace bench {

std::string version() { return LIBXSMM_VERSION; }

Runner prepare(const Case& problem, const std::string& /*variant*/) {
  if (problem.type != tilemul::Type::f32) throw Unsupported("f32 only");
  // It is column-major, so it computes the transpose: B comes first.
  constexpr libxsmm_datatype f32 = LIBXSMM_DATATYPE_F32;
  const libxsmm_gemm_shape shape = libxsmm_create_gemm_shape(
      problem.n, problem.m, problem.k, problem.ldb(), problem.lda(), problem.n, f32, f32, f32, f32);
  libxsmm_bitfield flags = LIBXSMM_GEMM_FLAG_BETA_0;
  if (problem.b_transposed) flags |= LIBXSMM_GEMM_FLAG_TRANS_A;
  if (problem.a_transposed) flags |= LIBXSMM_GEMM_FLAG_TRANS_B;
  const libxsmm_gemmfunction kernel =
      libxsmm_dispatch_gemm(shape, flags, LIBXSMM_GEMM_PREFETCH_NONE);
  if (kernel == nullptr) throw Unsupported("no kernel for this layout");
  libxsmm_gemm_param arguments{};
  arguments.a.primary = problem.b.get();
  arguments.b.primary = problem.a.get();
  arguments.c.primary = problem.c.get();
  return looping(1, [kernel, arguments](auto) { kernel(&arguments); });
}

}  // namespace bench
