#include "cpu/runtime/hand_over.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "api/product.hpp"
#include "support/product.hpp"

namespace tilemul::test {
namespace {

using cpu::HandOver;

constexpr double near_ns = 40;
constexpr double far_ns = 200;
constexpr double brief_cycles = 4000;

/// How many of the jobs up to the next probe go to the other core, that probe's own included.
unsigned handed_over(HandOver& hand_over, double cycles, std::optional<double> distance) {
  unsigned count = 0;
  bool has_probed = false;
  const auto probe = [&] {
    has_probed = true;
    return distance;
  };
  while (!has_probed) count += unsigned{hand_over.is_repaid_by(cycles, probe)};
  return count;
}

HandOver after_two_probes(double distance) {
  HandOver hand_over;
  for (int probe = 0; probe < 2; ++probe) handed_over(hand_over, brief_cycles, distance);
  return hand_over;
}

TEST(HandOver, ABriefJobStaysOnlyWhileTheOtherCoreIsFar) {
  HandOver hand_over = after_two_probes(near_ns);
  EXPECT_EQ(handed_over(hand_over, brief_cycles, near_ns), HandOver::jobs_per_probe);
  hand_over = after_two_probes(far_ns);
  EXPECT_EQ(handed_over(hand_over, brief_cycles, near_ns), 1U);
  EXPECT_EQ(handed_over(hand_over, brief_cycles, near_ns), HandOver::jobs_per_probe);
}

TEST(HandOver, OneSlowProbeChangesNothing) {
  HandOver hand_over = after_two_probes(near_ns);
  handed_over(hand_over, brief_cycles, 1e6);
  EXPECT_EQ(handed_over(hand_over, brief_cycles, near_ns), HandOver::jobs_per_probe);
}

TEST(HandOver, AfterAFailedProbeEachJobTriesAgain) {
  HandOver hand_over = after_two_probes(far_ns);
  EXPECT_EQ(handed_over(hand_over, brief_cycles, std::nullopt), 1U);
  EXPECT_TRUE(hand_over.is_repaid_by(brief_cycles, [] { return std::optional<double>(); }));
  EXPECT_TRUE(hand_over.is_repaid_by(brief_cycles, [] { return std::optional(far_ns); }));
  EXPECT_FALSE(hand_over.is_repaid_by(brief_cycles, [] { return std::optional(far_ns); }));
}

TEST(HandOver, JobsThatStayAreSeldomInterrupted) {
  const auto interruptions = [](double distance, unsigned jobs) {
    HandOver hand_over = after_two_probes(distance);
    unsigned count = 0;
    for (; jobs > 0; --jobs) {
      count +=
          unsigned{hand_over.is_repaid_by(brief_cycles, [=] { return std::optional(distance); })};
    }
    return count;
  };
  EXPECT_EQ(interruptions(far_ns, 4 * HandOver::staying_jobs_per_probe), 4U);
  // A core that is only just too far may be near enough by the next probe.
  EXPECT_EQ(interruptions(0.75 * far_ns, 4 * HandOver::jobs_per_probe), 4U);
}

TEST(HandOver, ALongJobAlwaysGoes) {
  HandOver hand_over = after_two_probes(1e6);
  for (const double cycles : {1e5, HUGE_VAL})
    EXPECT_TRUE(hand_over.is_repaid_by(cycles, [] { return std::optional(1e6); }));
}

TEST(HandOver, AJobThatStaysOnTheCallerHasTheSameBits) {
  Random random(1);
  const cpu::Machine& machine = cpu::machine();
  for (int trial = 0; trial < 200; ++trial) {
    const Index m = between(random, 1, 200);
    const Index n = between(random, 1, 200);
    const Index k = between(random, 1, one_in(random, 4) ? 2000 : 100);
    const auto matrix = [&](Index rows, Index columns) {
      return Tensor(Type::f32, {rows, columns},
                    any_arrangement(random, Type::f32, {rows, columns}, true));
    };
    const Tensor a = matrix(m, k).randomize(random);
    const Tensor b = matrix(k, n).randomize(random);
    const Tensor c = matrix(m, n);
    const Tensor expected = c.clone();
    const Options options{.threads = static_cast<int>(between(random, 2, 5))};
    multiply_on(*machine.isa, machine.tuning, a.view(), b.view(), expected, options);

    const Product product(a.view(), b.view(), c, options,
                          request_on(*machine.isa, machine.tuning, options), false);
    cpu::Plan plan = product.plan();
    plan.spared_cycles = 0;
    const Problem& problem = product.problem();
    cpu::run(plan, problem,
             problem.pointers(a.view().data(), b.view().data(), c.view().data(), nullptr),
             &pool_executor(), nullptr);
    EXPECT_EQ(c.difference_from(expected), "") << product.summary();
  }
}

}  // namespace
}  // namespace tilemul::test
