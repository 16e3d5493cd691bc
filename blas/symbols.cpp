// The four exported routines, and how each reports an illegal argument.
#include <cstddef>
#include <cstdio>
#include <utility>

#include "gemm.hpp"

// These belong to the program or its own BLAS, and are null if it has none.
// NOLINTBEGIN(readability-identifier-naming): BLAS chose the names
extern "C" {
[[gnu::weak]] TILEMUL_API void xerbla_(const char* routine, const int* position,
                                       std::size_t length);
[[gnu::weak]] TILEMUL_API void cblas_xerbla(int position, const char* routine, const char* form,
                                            ...);
[[gnu::weak]] TILEMUL_API extern int RowMajorStrg;
}
// NOLINTEND(readability-identifier-naming)

namespace tilemul::blas {
namespace {

constexpr int row_major = 101;
constexpr int column_major = 102;

/// A product that fails for want of memory is blamed on no argument.
constexpr int no_position = 0;

void report_without_handler(const char* routine, int position) {
  if (position == no_position) return;
  static_cast<void>(
      std::fprintf(stderr, "tilemul: argument %d of %s has an illegal value; C is unchanged\n",
                   position, routine));
}

[[gnu::noinline]] void report(Type type, const char* routine, int position) {
  if (xerbla_ == nullptr) {
    report_without_handler(routine, position);
    return;
  }
  xerbla_(type == Type::f32 ? "SGEMM " : "DGEMM ", &position, 6);
}

void fortran_gemm(const char* routine, const Gemm& call) {
  const int position = call.first_illegal();
  if (position != 0 || !call.run(routine)) report(call.type, routine, position);
}

char trans_letter(int trans) {
  constexpr int no_trans = 111;
  // OpenBLAS adds 114, conjugated but not transposed.
  return trans >= no_trans && trans <= no_trans + 3 ? "NTCN"[trans - no_trans] : '?';
}

/// Where the caller put the argument that is at `position` once the operands have changed places.
int before_exchange(int position) {
  for (const auto& [first, second] : {std::pair{4, 5}, std::pair{9, 11}}) {
    if (position == first || position == second) return first + second - position;
  }
  return position;
}

[[gnu::noinline]] void report_to_cblas(Type type, const char* routine, int position,
                                       bool exchanged) {
  // Netlib's handler undoes the exchange itself while this flag of its own is set.
  const bool handler_undoes = cblas_xerbla != nullptr && &RowMajorStrg != nullptr;
  if (exchanged && !handler_undoes) position = before_exchange(position);
  if (cblas_xerbla == nullptr) {
    report(type, routine, position);
    return;
  }
  if (handler_undoes) RowMajorStrg = exchanged ? 1 : 0;
  cblas_xerbla(position, routine, "");
  if (handler_undoes) RowMajorStrg = 0;
}

/// The position in CBLAS's list, which starts with the order, or 0.
int first_illegal(int order, const Gemm& call, const Gemm& as_columns) {
  if (order != row_major && order != column_major) return 1;
  if (call.trans_a == '?') return 2;
  if (call.trans_b == '?') return 3;
  const int position = as_columns.first_illegal();
  return position != 0 ? position + 1 : 0;
}

void cblas_gemm(const char* routine, int order, const Gemm& call) {
  Gemm as_columns = call;
  if (order == row_major) {
    std::swap(as_columns.trans_a, as_columns.trans_b);
    std::swap(as_columns.m, as_columns.n);
    std::swap(as_columns.a, as_columns.b);
    std::swap(as_columns.lda, as_columns.ldb);
  }
  const int position = first_illegal(order, call, as_columns);
  if (position != 0 || !as_columns.run(routine)) {
    report_to_cblas(call.type, routine, position, order == row_major);
  }
}

}  // namespace
}  // namespace tilemul::blas

using tilemul::Type;
using namespace tilemul::blas;

// Each is flattened, so that a call's arguments stay in registers: a copy of fields that have just
// been stored one by one would wait for those stores.
// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): C is written
extern "C" {

[[gnu::flatten]] TILEMUL_API void sgemm_(const char* trans_a, const char* trans_b, const int* m,
                                         const int* n, const int* k, const float* alpha,
                                         const float* a, const int* lda, const float* b,
                                         const int* ldb, const float* beta, float* c,
                                         const int* ldc) {
  fortran_gemm("sgemm_", {Type::f32, *trans_a, *trans_b, *m, *n, *k, *alpha, a, *lda, b, *ldb,
                          *beta, c, *ldc});
}

[[gnu::flatten]] TILEMUL_API void dgemm_(const char* trans_a, const char* trans_b, const int* m,
                                         const int* n, const int* k, const double* alpha,
                                         const double* a, const int* lda, const double* b,
                                         const int* ldb, const double* beta, double* c,
                                         const int* ldc) {
  fortran_gemm("dgemm_", {Type::f64, *trans_a, *trans_b, *m, *n, *k, *alpha, a, *lda, b, *ldb,
                          *beta, c, *ldc});
}

[[gnu::flatten]] TILEMUL_API void cblas_sgemm(int order, int trans_a, int trans_b, int m, int n,
                                              int k, float alpha, const float* a, int lda,
                                              const float* b, int ldb, float beta, float* c,
                                              int ldc) {
  cblas_gemm("cblas_sgemm", order,
             {Type::f32, trans_letter(trans_a), trans_letter(trans_b), m, n, k, alpha, a, lda, b,
              ldb, beta, c, ldc});
}

[[gnu::flatten]] TILEMUL_API void cblas_dgemm(int order, int trans_a, int trans_b, int m, int n,
                                              int k, double alpha, const double* a, int lda,
                                              const double* b, int ldb, double beta, double* c,
                                              int ldc) {
  cblas_gemm("cblas_dgemm", order,
             {Type::f64, trans_letter(trans_a), trans_letter(trans_b), m, n, k, alpha, a, lda, b,
              ldb, beta, c, ldc});
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
