// A grouped product on a chosen instruction set.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "cpu/plan/request.hpp"
#include "tilemul/matmul.hpp"

namespace tilemul {

/// Either one view [E, K, N], or `listed` views [K, N].
struct GroupWeights {
  std::span<const ConstView> views;
  bool listed;
};

/// It runs under the default float modes. The tests give a `summary`, for the plan in words.
void run_grouped(const ConstView& a, GroupWeights weights, std::span<const std::int64_t> offsets,
                 const View& c, const Options& options, const cpu::Request& request,
                 std::string* summary);

/// Throws what that would, and computes nothing.
void validate_grouped(const ConstView& a, GroupWeights weights,
                      std::span<const std::int64_t> offsets, const View& c, const Options& options,
                      const cpu::Request& request);

}  // namespace tilemul
