// What the sizes of every loop nest start from.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "cpu/finish/in_kernel.hpp"
#include "cpu/plan/blocking.hpp"
#include "cpu/plan/kernel_fit.hpp"

namespace tilemul::cpu {

/// The most that a shared copy of A may take, which is half of the memory budget's fixed part.
inline constexpr Index shared_budget = 30 * mebibyte;
/// Rows this close together fill the cache lines and sets that they touch well enough.
inline constexpr Index narrow_stride = 256;
/// Fewer columns than this would not repay fetching the rows of A that pass over them.
inline constexpr Index fewest_columns = 64;

/// How many items of `item_bytes` fit `budget`, as a positive multiple of `unit`.
inline Index fitting(Index budget, Index item_bytes, Index unit) {
  return std::max(round_down(budget / item_bytes, unit), unit);
}

inline bool needs_no_finish(const Problem& problem, const Kernel& kernel) {
  return !stores_directly(problem, kernel) || sums_are_final(problem);
}

/// A plain kernel takes one chunk, and has no epilogue.
inline bool suits_plain_kernel(const Problem& problem, const Kernel& kernel) {
  return problem.k <= chunk_depth && needs_no_finish(problem, kernel);
}

/// A `Blocking` in the making.
class Sizing {
 public:
  Sizing(const Problem& problem, const KernelSet& set, const Tuning& tuning, const Kernel& kernel,
         Nest nest)
      : p_(problem),
        set_(set),
        tuning_(tuning),
        caches_(tuning.caches),
        kernel_(kernel),
        element_(set.element()),
        a_bytes_(set.a_bytes(kernel)),
        is_main_(&kernel == &set.main()),
        a_usable_(reads_a_in_place()),
        made_{.kernel = &kernel,
              .nest = nest,
              .vectors = kernel.vectors,
              .rows = problem.m,
              .columns = problem.n,
              .prefetch_period = kernel.prefetch_period,
              .tile_rows = problem.m} {}

 protected:
  [[nodiscard]] bool reads_a_in_place() const {
    if (kernel_.a == AFormat::floats) {
      return is_readable(p_, Role::a) &&
             (kernel_.access != Access::words || p_.a.rows_contiguous());
    }
    // Among words, a tail is read from one that starts further back.
    const bool has_room = kernel_.access == Access::dot || p_.k * a_bytes_ >= word_bytes;
    return traits_of(kernel_.a).type == p_.a.type && p_.a.rows_contiguous() &&
           !has_row_terms(p_, kernel_) && (kernel_.reads_tail ? has_room : p_.k % step_depth == 0);
  }

  /// Whether a few dense lines of an A that lies along M are read faster than they are staged.
  [[nodiscard]] bool broadcasts_across_rows() const {
    const bool is_narrow =
        kernel_.access == Access::columns ? p_.n <= 128 : is_main_ && p_.n <= 256;
    return is_narrow && a_usable_ && std::abs(p_.a.column_stride) <= cache_line;
  }

  /// Of an element of the block of B, in its buffer or in place.
  [[nodiscard]] Index b_bits() const { return is_main_ ? 8 * element_ : kernel_.b_bits(); }
  [[nodiscard]] Index block_width() const {
    return round_up(std::min(p_.n, made_.columns), set_.lanes);
  }
  [[nodiscard]] Index depth_fitting(Index budget, Index columns) const {
    return std::min(fitting(8 * budget, columns * b_bits(), chunk_depth), span_depth);
  }

  /// Whether both operands fit L2, where prefetching would only get in the way.
  [[nodiscard]] bool is_in_cache() const { return p_.k <= caches_.l2 / a_bytes_ / (p_.m + p_.n); }
  [[nodiscard]] bool a_can_be_shared() const {
    return p_.batch == 1 && p_.k + (4 * cache_line) <= shared_budget / a_bytes_ / p_.m;
  }

  const Problem& p_;
  const KernelSet& set_;
  const Tuning& tuning_;
  const Caches& caches_;
  const Kernel& kernel_;
  Index element_;
  Index a_bytes_;
  bool is_main_;
  /// Whether the micro-kernels could read A as it lies.
  bool a_usable_;
  Blocking made_;
};

}  // namespace tilemul::cpu
