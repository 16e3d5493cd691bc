// BLAS's rules for arguments, and for what is read, on top of `matmul`.
#include "gemm.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "repeats.hpp"
#include "tilemul/tilemul.hpp"

namespace tilemul::blas {
namespace {

bool is_plain(char trans) { return trans == 'N' || trans == 'n'; }

bool is_legal(char trans) {
  return is_plain(trans) || trans == 'T' || trans == 't' || trans == 'C' || trans == 'c';
}

bool is_verbose() {
  // Not a guarded static, whose lock a forked child could inherit.
  static constinit std::atomic<int> known{-1};
  if (known.load(std::memory_order_relaxed) < 0) {
    // A BLAS call has no status, so its caller would go on with C unwritten.
    ignore_bad_environment();
    known = info().verbose ? 1 : 0;
  }
  return known.load(std::memory_order_relaxed) != 0;
}

bool reads_operands(const Gemm& call) { return call.alpha != 0 && call.k != 0; }

/// The transpose of a column-major matrix is row-major, so `use` is given the operands, the output
/// and the alpha of C' = op(B)' op(A)'.
[[gnu::always_inline]] inline auto with_views(const Gemm& call, const auto& use) {
  const int depth = reads_operands(call) ? call.k : 0;
  const auto operand = [&](const void* data, char trans, int rows, int columns, int leading) {
    const bool is_by_rows = is_plain(trans);
    return ConstView(data, call.type, {rows, columns},
                     {is_by_rows ? leading : 1, is_by_rows ? 1 : leading});
  };
  return use(operand(call.b, call.trans_b, call.n, depth, call.ldb),
             operand(call.a, call.trans_a, depth, call.m, call.lda),
             View(call.c, call.type, {call.n, call.m}, {call.ldc, 1}),
             reads_operands(call) ? call.alpha : 1);
}

[[gnu::noinline]] Plan plan_of(Gemm call) {
  return with_views(call, [&](const ConstView& a, const ConstView& b, const View& c, double alpha) {
    return Plan(a, b, c, {.alpha = alpha, .beta = call.beta});
  });
}

[[gnu::noinline, gnu::flatten]] void multiply_anew(Gemm call) {
  with_views(call, [&](const ConstView& a, const ConstView& b, const View& result, double alpha) {
    through_copy_on_overlap(result, [&](const View& c) {
      // Default options cost a tiny product nothing, and g++ would clear all 10 KB of named ones.
      if (alpha == 1 && call.beta == 0) {
        matmul(a, b, c);
      } else {
        matmul(a, b, c, {.alpha = alpha, .beta = call.beta});
      }
    });
  });
}

[[gnu::always_inline]] inline void multiply(const Gemm& call) {
  if (call.m == 0 || call.n == 0 || (!reads_operands(call) && call.beta == 1)) return;
  const Plan* const plan = Repeats::plan_for(call, [&] { return plan_of(call); });
  if (plan == nullptr) {
    multiply_anew(call);
    return;
  }
  try {
    plan->run({call.b, call.a, call.c});
  } catch (const OverlapError&) {
    multiply_anew(call);
  }
}

}  // namespace

int Gemm::first_illegal() const {
  if (!is_legal(trans_a)) return 1;
  if (!is_legal(trans_b)) return 2;
  if (m < 0) return 3;
  if (n < 0) return 4;
  if (k < 0) return 5;
  if (lda < std::max(1, is_plain(trans_a) ? m : k)) return 8;
  if (ldb < std::max(1, is_plain(trans_b) ? k : n)) return 10;
  if (ldc < std::max(1, m)) return 13;
  return 0;
}

bool Gemm::run(const char* routine) const noexcept {
  try {
    if (is_verbose()) {
      static_cast<void>(std::fprintf(stderr,
                                     "tilemul: %s, as column-major %c%c m=%d n=%d k=%d alpha=%g "
                                     "lda=%d ldb=%d beta=%g ldc=%d\n",
                                     routine, trans_a, trans_b, m, n, k, alpha, lda, ldb, beta,
                                     ldc));
    }
    multiply(*this);
    return true;
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "tilemul: %s failed: %s\n", routine, error.what()));
    return false;
  }
}

}  // namespace tilemul::blas
