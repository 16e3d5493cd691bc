// Everything that is decided about a product on the CPU before any data is read.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>

#include "cpu/plan/request.hpp"
#include "cpu/plan/set_choice.hpp"
#include "cpu/plan/single_pass.hpp"
#include "cpu/plan/tiled_plan.hpp"
#include "cpu/run/driver.hpp"
#include "problem/problem.hpp"

namespace tilemul::cpu {

/// Refers to its problem. It is made and run under the default float modes.
class Plan {
 public:
  /// Transposes `problem` if that is faster.
  Plan(Problem& problem, const Request& request)
      : problem_(problem), set_(set_for(problem, request)) {
    if (problem.empty()) return;
    // The vectors should run along the output's contiguous axis, and not down a single column.
    const bool across = problem.c.rows_contiguous() && (problem.n > 1 || problem.m == 1);
    if (!across && (problem.c.columns_contiguous() || problem.c.layout == Layout::zn))
      problem.transpose();
    is_single_pass_ = single_pass_.plan(problem, set_, request);
    if (!is_single_pass_) tiled_.emplace(problem, set_, request);
  }

  /// `data` is in the order of the problem as planned. A null executor is the default one, and a
  /// null workspace is borrowed from the pool.
  [[gnu::always_inline]] void run(const Pointers& data, Executor* executor,
                                  std::byte* workspace) const {
    if (is_single_pass_) {
      single_pass_.run(problem_, set_, data, executor, workspace);
    } else if (tiled_) {
      run_tiled(std::array{&*tiled_}, Pointers(data), executor, workspace);
    }
  }

  [[nodiscard]] int workers() const;
  [[nodiscard]] Index workspace_bytes() const;
  [[nodiscard]] std::string summary() const;
  [[nodiscard]] const Problem& problem() const { return problem_; }
  /// Null for a single pass.
  [[nodiscard]] const TiledPlan* tiled() const { return tiled_ ? &*tiled_ : nullptr; }
  /// The problem must not be empty.
  [[nodiscard]] std::string kernel() const;

 private:
  const Problem& problem_;
  const KernelSet& set_;
  bool is_single_pass_ = false;
  /// Not an optional, which would clear it first.
  SinglePass single_pass_;
  std::optional<TiledPlan> tiled_;
};

std::string_view supply_name(Supply supply);

/// The kernel, blocking and schedule, in words.
std::string summary_of(const TiledPlan& plan);

}  // namespace tilemul::cpu
