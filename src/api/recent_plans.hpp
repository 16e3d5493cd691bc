// A thread's latest plans, found by the described problem, so that scales, batches and post-ops do
// not cost a product its planning in every call. The table never grows.
#pragma once

#include <array>
#include <memory>

#include "cpu/plan/key.hpp"
#include "cpu/plan/plan.hpp"

namespace tilemul {

class RecentPlans {
 public:
  /// A transformer has a dozen shapes or so, for its prompts and again for its tokens.
  static constexpr std::size_t capacity = 32;

  /// As `cpu::Plan`'s constructor. The result is a copy, so a nested product cannot disturb it.
  cpu::Plan plan(Problem& problem, const cpu::Request& request);

  /// How many it has had to make.
  [[nodiscard]] std::size_t made() const { return made_; }

 private:
  struct Entry {
    cpu::PlanKey key;
    cpu::Plan plan;
  };

  /// The oldest is replaced.
  std::size_t made_ = 0;
  std::array<std::unique_ptr<Entry>, capacity> entries_;
};

}  // namespace tilemul
