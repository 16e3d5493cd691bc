// The nest in which a few rows of A pass over B as it comes.
#pragma once

#include "cpu/plan/sizing.hpp"

namespace tilemul::cpu {

/// Empty if this kernel cannot stream the problem.
std::optional<Blocking> sized_as_stream(const Sizing& start);

/// Whether two workers would each find their half of the operands in L2.
inline bool fits_two_caches(const Problem& problem, const KernelSet& set, const Tuning& tuning) {
  return problem.k <= 2 * tuning.caches.l2 / set.element() / (problem.m + problem.n);
}

/// Whether rows of A pass over B's own rows as the prefetcher brings those from memory.
bool is_swept_behind_prefetcher(const Problem& problem, const KernelSet& set, const Tuning& tuning);

/// Whether rows of A go down a few columns of B at a time, where they lie, in 256 bits.
bool is_swept_down_columns(const Problem& problem, const KernelSet& set, const Tuning& tuning);

/// Whether a few rows sweep the rows of B where they lie, with no prefetcher.
bool is_swept_unaided(const Problem& problem, const KernelSet& set, const Tuning& tuning);

/// With more, a B of wide floats is read from a block in the cache.
inline Index most_streamed_rows(const Problem& problem, const KernelSet& set,
                                const Tuning& tuning) {
  const bool is_swept =
      is_swept_unaided(problem, set, tuning) || is_swept_down_columns(problem, set, tuning);
  return is_swept ? problem.m : tuning.streamed_passes * set.main_rows;
}

}  // namespace tilemul::cpu
