// How many threads this process should run at once.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace tilemul::cpu {

struct ThreadCount {
  int count;
  std::string_view reason;
};

/// The tightest CPU quota of this process's cgroup and its parents, v1 or v2, rounded up.
/// `root` stands for "/".
std::optional<int> cgroup_quota(const std::filesystem::path& root);

/// What affinity and the cgroup quota allow.
ThreadCount allowed_cpus();

/// `TILEMUL_NUM_THREADS`, else `OMP_NUM_THREADS`, else the allowed CPUs.
ThreadCount default_threads();

}  // namespace tilemul::cpu
