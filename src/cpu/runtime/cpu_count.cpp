// Reads the environment, the affinity mask and the cgroup quota.
#include "cpu/runtime/cpu_count.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <string>
#include <thread>

#include "base/arithmetic.hpp"
#include "base/environment.hpp"
#include "base/text.hpp"
#include "tilemul/executor.hpp"

namespace tilemul::cpu {
namespace {

namespace fs = std::filesystem;

std::optional<int> quota_in(const fs::path& group) {
  Index quota = 0;
  Index period = 0;
  // "max" and -1 both mean no limit.
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<Index>(ceil_div(quota, period), max_threads));
}

int affinity_count() {
#ifdef __linux__
  // Room for 8,192 CPUs, the most that Linux supports.
  std::array<cpu_set_t, 8> sets{};
  if (sched_getaffinity(0, sizeof sets, sets.data()) == 0)
    return CPU_COUNT_S(sizeof sets, sets.data());
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

std::optional<int> parse_count(std::string_view digits) {
  int count = 0;
  const char* const end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(end - digits.size(), end, count);
  if (error != std::errc() || stop != end || count < 1 || count > max_threads) return std::nullopt;
  return count;
}

}  // namespace

std::optional<int> cgroup_quota(const fs::path& root) {
  std::optional<int> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "id:controllers:path"; cgroup v2 names no controllers.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    // A container sees its own group at the top of the mount, so every level is tried.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      const std::optional<int> quota = quota_in(root / "sys/fs/cgroup" / controllers / group);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      if (group.empty()) break;
    }
  }
  return tightest;
}

ThreadCount allowed_cpus() {
  const int affinity = std::clamp(affinity_count(), 1, max_threads);
  const std::optional<int> quota = cgroup_quota("/");
  if (quota && *quota < affinity) return {*quota, "the cgroup's CPU quota"};
  return {affinity, "the CPUs in the affinity mask"};
}

ThreadCount default_threads() {
  const std::optional<int> ours =
      from_environment("TILEMUL_NUM_THREADS", [](std::string_view value) {
        const std::optional<int> count = parse_count(value);
        if (count || value.empty()) return count;
        fail("TILEMUL_NUM_THREADS is '", value, "'; set it to a whole number from 1 to ",
             max_threads);
      });
  if (ours) return {*ours, "TILEMUL_NUM_THREADS"};
  // OpenMP allows a list, outermost level first. A value that we cannot read is not ours to refuse.
  const std::string_view levels = environment("OMP_NUM_THREADS");
  if (const std::optional<int> count = parse_count(levels.substr(0, levels.find(','))))
    return {*count, "OMP_NUM_THREADS"};
  return allowed_cpus();
}

}  // namespace tilemul::cpu
