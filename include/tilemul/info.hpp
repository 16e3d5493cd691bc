// What the library found on this machine, and what it chose.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tilemul/options.hpp"
#include "tilemul/types.hpp"

namespace tilemul {

struct Info {
  std::string version;
  std::string cpu;
  /// The instruction set in use, and why it is that one.
  std::string isa;
  std::string isa_reason;
  /// The names of that set's kernels.
  std::vector<std::string> kernels;
  /// The size of the pool, and where that number came from.
  int threads = 1;
  std::string threads_reason;
  std::int64_t l1_bytes = 0;
  std::int64_t l2_bytes = 0;
  Determinism determinism = Determinism::invariant;
  /// Whether `TILEMUL_VERBOSE` is on.
  bool verbose = false;
  /// As much of L3 as plans count on.
  std::int64_t l3_bytes = 0;
  /// The planner's row for this CPU, and whether that was measured.
  std::string tuning;
};

TILEMUL_API Info info();

/// From now on a bad `TILEMUL_` variable is a warning on standard error, and counts as unset. It is
/// for callers that have no way to report an error.
TILEMUL_API void ignore_bad_environment() noexcept;

}  // namespace tilemul
