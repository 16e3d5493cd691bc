// Running a product on a chosen instruction set, and comparing it with the reference.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "cpu/plan/plan.hpp"
#include "support/isas.hpp"
#include "support/tensor.hpp"
#include "tilemul/tilemul.hpp"

namespace tilemul::test {

inline constexpr std::array all_types{Type::f64, Type::f32, Type::f16, Type::bf16};

/// Runs the tasks one at a time, last first: any task that waited for another would hang.
class ReverseExecutor final : public Executor {
 public:
  explicit ReverseExecutor(int workers = 1) : workers_(workers) {}
  [[nodiscard]] int workers() const override { return workers_; }
  void run(int count, Task task) override {
    ++phases;
    while (count-- > 0) task(count);
  }

  int phases = 0;

 private:
  int workers_;
};

cpu::Request request_on(const cpu::Isa& isa, const cpu::Tuning& tuning, const Options& options);

/// `matmul` on this instruction set and this tuning, in a dirty workspace of exactly the
/// planned size. Returns the plan's summary.
std::string multiply_on(const cpu::Isa& isa, const cpu::Tuning& tuning, const ConstView& a,
                        const ConstView& b, const View& c, const Options& options);

/// The same with the planner overruled by one of the choices that it has, which `pick` is given.
std::string multiply_by_choice(
    const cpu::Isa& isa, const cpu::Tuning& tuning, const ConstView& a, const ConstView& b,
    const View& c, const Options& options,
    const std::function<std::optional<cpu::Choice>(std::span<const cpu::Choice>)>& pick);

/// The plan that `multiply_on` follows.
cpu::Plan plan_on(const cpu::Isa& isa, const cpu::Tuning& tuning, const ConstView& a,
                  const ConstView& b, const View& c, const Options& options);

/// A suite that runs once for each instruction set that `TILEMUL_ON_EACH_ISA` names.
class OnEachIsa : public testing::TestWithParam<const cpu::Isa*> {
 protected:
  [[nodiscard]] static const cpu::Isa& isa() { return *GetParam(); }
  static std::string multiply(const ConstView& a, const ConstView& b, const View& c,
                              const Options& options = {}) {
    return multiply_on(isa(), cpu::machine().tuning, a, b, c, options);
  }
};

}  // namespace tilemul::test
