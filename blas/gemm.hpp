// BLAS's general matrix product, on column-major matrices.
#pragma once

#include "tilemul/types.hpp"

namespace tilemul::blas {

/// C = alpha op(A) op(B) + beta C, with the members in the order of Fortran's arguments.
struct Gemm {
  Type type;
  /// 'N', 'T' or 'C', in either case.
  char trans_a;
  char trans_b;
  int m;
  int n;
  int k;
  double alpha;
  const void* a;
  int lda;
  const void* b;
  int ldb;
  double beta;
  void* c;
  int ldc;

  /// The position in Fortran's list of the first argument that BLAS forbids, or 0.
  [[nodiscard]] int first_illegal() const;

  /// Returns false, having printed why, if C could not be computed.
  [[nodiscard]] bool run(const char* routine) const noexcept;
};

}  // namespace tilemul::blas
