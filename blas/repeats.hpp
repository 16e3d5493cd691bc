// Programs repeat a tiny call many times over, and making views of its matrices and looking up
// their plan takes longer than its arithmetic. So each thread keeps a `Plan` of such a call.
#pragma once

#include <memory>

#include "gemm.hpp"
#include "tilemul/matmul.hpp"

namespace tilemul::blas {

class Repeats {
 public:
  /// The plan for this call if it is small, and has come often enough in a row; otherwise null.
  /// `make` returns a `Plan` for it.
  [[gnu::always_inline]] static const Plan* plan_for(const Gemm& call, const auto& make) {
    Latest& own = latest;
    if (!is_alike(call, own.call)) [[unlikely]] {
      own = {call, 0, nullptr};
    } else if (own.count < worth_planning) [[unlikely]] {
      ++own.count;
      if (own.count == worth_planning && is_small(call)) own.plan = keep(make());
    }
    return own.plan;
  }

 private:
  /// Planning takes about as long as this many calls save.
  static constexpr int worth_planning = 64;

  struct Latest {
    Gemm call;
    int count;
    const Plan* plan;
  };

  /// Frees the plan as the thread ends. Later destructors may still multiply.
  struct Owner {
    std::unique_ptr<const Plan> plan;

    Owner() = default;
    Owner(Owner&&) = delete;
    ~Owner() {
      latest = {};
      has_ended = true;
    }
  };

  static bool is_alike(const Gemm& one, const Gemm& other) {
    return one.m == other.m && one.n == other.n && one.k == other.k && one.lda == other.lda &&
           one.ldb == other.ldb && one.ldc == other.ldc && one.trans_a == other.trans_a &&
           one.trans_b == other.trans_b && one.type == other.type && one.alpha == other.alpha &&
           one.beta == other.beta;
  }

  /// A larger one gains nothing, and should follow changes to the number of threads.
  static bool is_small(const Gemm& call) { return 1.0 * call.m * call.n * call.k <= 32768; }

  [[gnu::noinline]] static const Plan* keep(const Plan& plan) {
    // An executor could start another call on this thread while it waits for other workers.
    if (has_ended || plan.workers() > 1) return nullptr;
    static thread_local Owner owner;
    owner.plan = std::make_unique<const Plan>(plan);
    return owner.plan.get();
  }

  static constinit inline thread_local Latest latest = {};
  static constinit inline thread_local bool has_ended = false;
};

}  // namespace tilemul::blas
