// The default number of threads: environment, affinity and cgroup quota.
#include "cpu/runtime/cpu_count.hpp"

#include <gtest/gtest.h>
#include <sched.h>

#include <fstream>

#include "support/process.hpp"
#include "tilemul/executor.hpp"

namespace tilemul::test {
namespace {

namespace fs = std::filesystem;

class Cgroup : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }

  void write(const fs::path& file, std::string_view contents) const {
    fs::create_directories((root_ / file).parent_path());
    std::ofstream(root_ / file) << contents;
  }
  [[nodiscard]] std::optional<int> quota() const { return cpu::cgroup_quota(root_); }

 private:
  fs::path root_ = fs::temp_directory_path() / ("tilemul-cgroup-" + std::to_string(getpid()));
};

TEST_F(Cgroup, Version2TakesTheTightestLevel) {
  EXPECT_EQ(quota(), std::nullopt);
  write("proc/self/cgroup", "0::/pod/app\n");
  write("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  EXPECT_EQ(quota(), std::nullopt);
  write("sys/fs/cgroup/cpu.max", "650000 100000\n");
  EXPECT_EQ(quota(), 7);
  write("sys/fs/cgroup/pod/cpu.max", "200000 100000\n");
  EXPECT_EQ(quota(), 2);
}

TEST_F(Cgroup, Version1InAContainer) {
  write("proc/self/cgroup", "5:cpuset:/docker/x\n4:cpu,cpuacct:/docker/x\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(quota(), std::nullopt);
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(quota(), 1);
}

TEST(DefaultThreads, FollowAffinity) {
  num_threads();
  EXPECT_TRUE(holds_in_child([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    return sched_setaffinity(0, sizeof one, &one) == 0 && num_threads() == 1;
  }));
}

TEST(DefaultThreads, OurVariableBeatsOpenMps) {
  EXPECT_TRUE(holds_in_child([] {
    set_environment("OMP_NUM_THREADS", "5,2");
    const int from_openmp = cpu::default_threads().count;
    set_environment("TILEMUL_NUM_THREADS", "3");
    return from_openmp == 5 && num_threads() == 3;
  }));
}

TEST(DefaultThreads, CanBeSetAndRestored) {
  const int usual = num_threads();
  set_num_threads(usual + 3);
  EXPECT_EQ(pool_executor().workers(), usual + 3);
  set_num_threads(0);
  EXPECT_EQ(num_threads(), usual);
  EXPECT_THROW(set_num_threads(-1), Error);
}

}  // namespace
}  // namespace tilemul::test
