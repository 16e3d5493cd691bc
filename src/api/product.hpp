// A described and planned product. It is made and run under the default float modes.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string_view>

#include "api/plan_summary.hpp"
#include "api/quantized_activations.hpp"
#include "api/recent_plans.hpp"
#include "api/settings.hpp"
#include "base/device_ranges.hpp"
#include "base/text.hpp"
#include "cpu/machine/float_modes.hpp"
#include "cpu/run/driver.hpp"
#include "cpu/runtime/executors.hpp"
#include "problem/describe_attributes.hpp"
#include "problem/overlap.hpp"
#include "problem/problem.hpp"

namespace tilemul {

/// Options take 10 KB, so everything shares this copy.
inline constexpr Options default_options;

inline const void* bias_of(const Options& options) {
  return options.bias ? options.bias->data() : nullptr;
}

inline int offered_workers(const Options& options) {
  if (options.threads > 0) return options.threads;
  return std::clamp(cpu::executor_or_default(options.executor).workers(), 1, max_threads);
}

inline cpu::Request request_for(const Options& options, const Settings& defaults) {
  if (options.threads < 0 || options.threads > max_threads) {
    fail("threads is ", options.threads, "; use 1 to ", max_threads,
         ", or 0 to let tilemul choose");
  }
  if (options.schedule != Schedule::automatic) validate_option(options.schedule);
  if (options.determinism) validate_option(*options.determinism);
  return {.isa = defaults.machine.isa,
          .tuning = defaults.machine.tuning,
          .workers = offered_workers(options),
          .exact_workers = options.threads > 0,
          .schedule = options.schedule,
          .determinism = options.determinism.value_or(defaults.determinism)};
}

/// Empty unless `precision` int8 has a float A to quantize.
inline std::optional<QuantizedActivations> activations_for(const ConstView& a, const ConstView& b,
                                                           const Options& options,
                                                           const cpu::Request& request) {
  if (options.precision != Precision::int8 || !quantizes_a(a, b, options.precision))
    return std::nullopt;
  return std::optional<QuantizedActivations>(std::in_place, a, b, request);
}

/// Prints a line on standard error, for `TILEMUL_VERBOSE`.
void report(const Problem& problem, std::string_view how_many,
            std::chrono::duration<double, std::micro> took, std::string_view plan);

/// Each throws, naming it, if a tensor is in a GPU's memory.
void require_all_on_host(const void* a, const void* b, const void* c, const void* bias);
void require_all_on_host(const Problem& problem, const Tensors& tensors);

class Product {
 public:
  [[gnu::always_inline]] Product(const ConstView& a, const ConstView& b, const View& c,
                                 const Options& options, const cpu::Request& request, bool verbose,
                                 RecentPlans* recent = nullptr)
      : activations_(activations_for(a, b, options, request)),
        problem_(describe(activations_ ? activations_->view() : a, b, c, options,
                          {.a_was_float = activations_.has_value()})),
        plan_(recent != nullptr ? recent->plan(problem_, request) : cpu::Plan(problem_, request)),
        executor_(options.executor),
        // NOLINTNEXTLINE(clang-analyzer-optin.cplusplus.UninitializedObject): plans are not cleared
        verbose_(verbose) {
    if (is_plain() && cpu::can_run_at_once(plan_, problem_)) clearance_ = Clearance(problem_);
  }
  Product(const Product&) = delete;
  Product& operator=(const Product&) = delete;
  ~Product() = default;

  /// A null workspace is borrowed from the pool.
  [[gnu::always_inline]] void run(const Tensors& tensors, std::byte* workspace) const {
    if (is_plain()) [[likely]] {
      run_plain(tensors.a, tensors.b, tensors.c, tensors.bias, workspace);
    } else {
      run_in_full(tensors, workspace);
    }
  }

  /// Whether these four pointers are all that it needs. A tiny product notices any more.
  [[nodiscard]] bool is_plain() const { return !problem_.has_attributes && !verbose_; }

  [[gnu::always_inline]] void run_plain(const void* a, const void* b, void* c, const void* bias,
                                        std::byte* workspace) const {
    if (has_device_ranges()) [[unlikely]]
      require_all_on_host(a, b, c, bias);
    const Pointers data = problem_.pointers(a, b, c, bias);
    require_usable(problem_, data);
    cpu::run(plan_, problem_, data, executor_, workspace);
  }

  /// Whether `run_at_once` may stand in for `run`, with no modes to set and nothing more to check.
  [[nodiscard, gnu::always_inline]] bool can_run_at_once(const void* a, const void* b,
                                                         const void* c) const {
    return clearance_.is_clear(a, b, c) && usually(!has_device_ranges()) &&
           usually(cpu::DefaultFloatModes::are_set());
  }

  [[gnu::always_inline]] void run_at_once(const void* a, const void* b, void* c) const {
    cpu::run_at_once(plan_, problem_, problem_.pointers(a, b, c, nullptr));
  }

  /// Throws what `run` would, and computes nothing.
  void validate(const Tensors& tensors) const;

  [[nodiscard]] const cpu::Plan& plan() const { return plan_; }
  /// What could have been forced instead.
  [[nodiscard]] std::vector<cpu::Choice> choices(const cpu::Request& request) const;
  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] std::string summary() const { return cpu::summary_of(plan_, problem_); }
  [[nodiscard]] Index workspace_bytes() const {
    return plan_.workspace_bytes() + (activations_ ? activations_->workspace_bytes() : 0);
  }

 private:
  /// Activations will be quantized into `workspace`.
  [[nodiscard]] Pointers checked_pointers(Tensors& tensors, std::byte* workspace) const;
  void run_in_full(Tensors tensors, std::byte* workspace) const;

  std::optional<QuantizedActivations> activations_;
  Problem problem_;
  cpu::Plan plan_;
  Executor* executor_;
  bool verbose_;
  Clearance clearance_;
};

}  // namespace tilemul
