// What the planner is told besides the problem.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "cpu/machine/machine.hpp"
#include "cpu/runtime/phase.hpp"
#include "tilemul/options.hpp"

namespace tilemul::cpu {

/// The order in which a tile's blocks are visited, and which cache keeps B meanwhile.
enum class Nest : std::uint8_t {
  /// The whole product is one block, in the cache.
  one_block,
  /// A few rows of A pass over B once, as it comes from memory.
  stream,
  /// A chunk of a few panels is widened into L1, and every row passes over it.
  chunks_in_l1,
  /// A shallow, wide block is kept in L2, and the tile's running sums beyond it.
  wide_blocks,
  /// A few columns are kept in L2 as deep as they fit, and a block's running sums in L1.
  deep_blocks,
};

/// Indexed by `Nest`.
inline constexpr std::array<std::string_view, 5> nest_names{"one block", "stream", "chunks in L1",
                                                            "wide blocks", "deep blocks"};

/// The decisions from which the rest of a plan follows.
struct Choice {
  /// Whether it is computed as C' = B' A'.
  bool exchanged;
  const Kernel* kernel;
  Nest nest;
};

struct Request {
  const Isa* isa;
  Tuning tuning;
  /// The most workers to use; small jobs take fewer unless `exact_workers` is set.
  int workers;
  bool exact_workers;
  Schedule schedule;
  Determinism determinism;
  /// One of `choices_for`, to overrule the planner in a test or a benchmark.
  std::optional<Choice> forced = std::nullopt;

  [[nodiscard]] int workers_for(double cycles) const {
    return exact_workers ? workers : workers_worth_starting(cycles, workers);
  }
};

}  // namespace tilemul::cpu
