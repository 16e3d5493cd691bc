// `matmul` and `Plan`: describe, plan, check the pointers, run.
#include "tilemul/matmul.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <utility>

#include "api/settings.hpp"
#include "base/text.hpp"
#include "cpu/float_modes.hpp"
#include "cpu/plan.hpp"
#include "cpu/threads/executors.hpp"
#include "problem/overlap.hpp"
#include "problem/problem.hpp"

namespace tilemul {
namespace {

cpu::Request request_for(const Options& options, const Settings& defaults) {
  if (options.threads < 0 || options.threads > max_threads) {
    fail("threads is ", options.threads, "; use 1 to ", max_threads,
         ", or 0 to let tilemul choose");
  }
  // Naming a value checks it.
  if (options.schedule != Schedule::automatic) name_of(options.schedule);
  if (options.determinism) name_of(*options.determinism);
  const int workers =
      options.threads > 0
          ? options.threads
          : std::clamp(cpu::executor_or_default(options.executor).workers(), 1, max_threads);
  return {.isa = defaults.machine.isa,
          .caches = defaults.machine.caches,
          .workers = workers,
          .exact_workers = options.threads > 0,
          .schedule = options.schedule,
          .determinism = options.determinism.value_or(defaults.determinism)};
}

/// A described and planned product. It is made and run under the default float modes.
class Product {
 public:
  Product(const ConstView& a, const ConstView& b, const View& c, const Options& options,
          const Settings& defaults)
      : problem_(describe(a, b, c, options)),
        plan_(problem_, request_for(options, defaults)),
        executor_(options.executor),
        verbose_(defaults.verbose),
        a_type_(a.type()),
        b_type_(b.type()) {}

  [[gnu::always_inline]] void run(const Tensors& tensors, std::byte* workspace) const {
    Pointers data{static_cast<const std::byte*>(tensors.a),
                  static_cast<const std::byte*>(tensors.b), static_cast<std::byte*>(tensors.c),
                  static_cast<const std::byte*>(tensors.bias)};
    if (problem_.transposed) std::swap(data.a, data.b);
    require_usable(problem_, data);
    if (verbose_) [[unlikely]] {
      run_and_report(data, workspace);
    } else {
      plan_.run(data, executor_, workspace);
    }
  }

  [[nodiscard]] const cpu::Plan& plan() const { return plan_; }

 private:
  [[gnu::noinline]] void run_and_report(Pointers data, std::byte* workspace) const {
    const auto start = std::chrono::steady_clock::now();
    plan_.run(data, executor_, workspace);
    const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
    Problem given = problem_;
    if (given.transposed) given.transpose();
    const std::string line =
        text("tilemul: ", given.batch, " of ", given.m, "x", given.n, "x", given.k, " ",
             name_of(a_type_), " x ", name_of(b_type_), " -> ", name_of(given.c.type), " in ",
             took.count(), " us; ", plan_.summary(), "\n");
    static_cast<void>(std::fputs(line.c_str(), stderr));
  }

  Problem problem_;
  cpu::Plan plan_;
  Executor* executor_;
  bool verbose_;
  /// For the report: the problem forgets the types of empty operands.
  Type a_type_;
  Type b_type_;
};

}  // namespace

void matmul(const ConstView& a, const ConstView& b, const View& c, const Options& options) {
  const cpu::DefaultFloatModes modes;
  const Product product(a, b, c, options, settings());
  product.run({a.data(), b.data(), c.data(), options.bias ? options.bias->data() : nullptr},
              nullptr);
}

void matmul(const ConstView& a, const ConstView& b, const View& c) {
  static constexpr Options defaults;
  matmul(a, b, c, defaults);
}

struct __attribute__((visibility("hidden"))) Plan::State : Product {
  using Product::Product;
};

Plan::Plan(const ConstView& a, const ConstView& b, const View& c, const Options& options) {
  const cpu::DefaultFloatModes modes;
  state_ = std::make_shared<const State>(a, b, c, options, settings());
}

void Plan::run(const Tensors& tensors) const {
  const cpu::DefaultFloatModes modes;
  state_->run(tensors, nullptr);
}

void Plan::run(const Tensors& tensors, std::span<std::byte> workspace) const {
  if (workspace.size() < workspace_bytes()) {
    fail("workspace has ", workspace.size(), " bytes but this plan needs ", workspace_bytes(),
         "; allocate workspace_bytes(), or pass none");
  }
  const cpu::DefaultFloatModes modes;
  state_->run(tensors, workspace.data());
}

std::size_t Plan::workspace_bytes() const noexcept {
  return static_cast<std::size_t>(state_->plan().workspace_bytes());
}

int Plan::workers() const noexcept { return state_->plan().workers(); }

std::string Plan::summary() const { return state_->plan().summary(); }

}  // namespace tilemul
