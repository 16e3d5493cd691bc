#include "cpu/runtime/hand_over.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace tilemul::test {
namespace {

using cpu::HandOver;

constexpr double near_ns = 40;
constexpr double far_ns = 180;
constexpr double brief_cycles = 4000;

/// How many of the jobs up to the next probe go to the other core, that probe's own included.
unsigned handed_over(HandOver& hand_over, double cycles, std::optional<double> distance) {
  unsigned count = 0;
  for (unsigned job = 0; job < HandOver::jobs_per_probe; ++job)
    count += unsigned{hand_over.is_repaid_by(cycles, [&] { return distance; })};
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
  EXPECT_EQ(handed_over(hand_over, brief_cycles, std::nullopt), HandOver::jobs_per_probe);
  EXPECT_EQ(handed_over(hand_over, brief_cycles, far_ns), 1U);
}

TEST(HandOver, ALongJobAlwaysGoes) {
  HandOver hand_over = after_two_probes(1e6);
  for (const double cycles : {1e5, HUGE_VAL})
    EXPECT_EQ(handed_over(hand_over, cycles, 1e6), HandOver::jobs_per_probe);
}

}  // namespace
}  // namespace tilemul::test
