// Blocking. With few rows of A, B is streamed once as it lies, in one of three ways. Otherwise a
// block of it is kept in L2 while strips of A pass through L1.
#include "cpu/plan/blocking.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "cpu/finish/epilogue.hpp"
#include "cpu/plan/panel_blocking.hpp"
#include "format/summation.hpp"

namespace tilemul::cpu {
namespace {

/// The most that a shared copy of A may take, which is half of the memory budget's fixed part.
constexpr Index shared_budget = 30 * mebibyte;
/// Tiles of this many rows make the staging of B cost under 1%.
constexpr Index tall_tile = 1024;
/// A row of a tile that reuses its staged A for several blocks of B.
constexpr Index wide_tile_bytes = 4 * kibibyte;
/// Rows this close together fill the cache lines and sets that they touch well enough.
constexpr Index narrow_stride = 256;
/// Multiply-adds per row of A in one kernel call, enough to dwarf the cost of the call.
constexpr Index work_per_call = 16384;
/// An operand this large comes from memory, where L3 is shared with others.
constexpr double far_bytes = 12 * mebibyte;
/// With no more k than this the output dominates, and the hardware prefetches it best unaided.
constexpr Index shallow_depth = 64;

/// Rows this far apart compete for the same sets of L1.
bool aliases(Index stride) { return stride % (4 * kibibyte) == 0; }

class Chooser {
 public:
  Chooser(const Problem& problem, const KernelSet& set, const Caches& caches)
      : p_(problem),
        set_(set),
        caches_(caches),
        element_(set.element()),
        a_usable_(is_readable(problem, Role::a)),
        in_cache_(problem.k <= caches.l2 / element_ / (problem.m + problem.n)) {}

  /// Packed B: each panel from top to bottom, decoded in the kernel.
  [[nodiscard]] std::optional<Blocking> stream_panels(const Family& family) const {
    Blocking blocking = streaming(family, vectors_for(family, set_, p_.m, true));
    if (family.height(blocking.vectors) == 0) return std::nullopt;
    blocking.columns = blocking.vectors * set_.lanes;
    // One or two rows read several panels at once, and the hardware keeps up with those unaided.
    if (p_.m > 2) {
      blocking.depth = 4 * chunk_depth;
      blocking.prefetch_b = !in_cache_;
    }
    return with_few_rows_of_a(blocking);
  }

  /// B stored [N, K]: a vector's worth of its columns from end to end.
  [[nodiscard]] std::optional<Blocking> stream_columns(const Family* family,
                                                       Determinism determinism) const {
    if (const Family* dots = family_of_dots(family->encoding, determinism)) {
      family = dots;
    } else if (p_.m > family->height(1) || (p_.m > 6 && p_.n > 2 * set_.lanes && !b_is_far())) {
      // With a broadcast for each FMA, more rows than that gain only where memory is the limit.
      return std::nullopt;
    }
    // Two vectors of columns at once are more than L1 has ways, if they share its sets.
    const bool one_vector = aliases(2 * p_.b.column_stride);
    Blocking blocking =
        streaming(*family, one_vector ? 1 : vectors_for(*family, set_, p_.m, false));
    blocking.columns = 256;
    return with_few_rows_of_a(blocking);
  }

  /// B stored [K, N]: a few of its rows across the whole tile, with the chains parked in between.
  [[nodiscard]] std::optional<Blocking> sweep_rows(const Family& family) const {
    if (p_.n * size_of(p_.b.type) <= narrow_stride) return std::nullopt;
    Blocking blocking = streaming(family, vectors_for(family, set_, p_.m, false));
    blocking.columns = 256;
    // Two workers would each find their half of it in L2.
    if (p_.k <= 2 * caches_.l2 / element_ / (p_.m + p_.n)) return with_few_rows_of_a(blocking);
    blocking.depth_first = false;
    blocking.tile_columns = fitting(caches_.l2 / 2, p_.m * element_, 64);
    if (p_.m <= std::min<Index>(family.height(blocking.vectors), 4)) {
      // As many streams as L1 has ways.
      blocking.depth = 8;
      blocking.columns = blocking.tile_columns;
      const bool short_rows = std::abs(p_.b.row_stride) < 4 * kibibyte;
      if (b_is_far()) {
        // Memory keeps up best if the streams advance in short turns, each in a page of its own.
        if (blocking.vectors > 4 && size_of(p_.b.type) >= element_) blocking.vectors = 4;
        blocking.prefetch_b = short_rows;
      } else if (short_rows && !aliases(4 * p_.b.row_stride)) {
        // Short rows that spread over L1's sets share pages, and need fewer turns.
        blocking.depth = 32;
      }
      return with_few_rows_of_a(blocking);
    }
    const bool long_runs = b_is_far() && p_.m <= max_tile_rows;
    blocking.depth = long_runs ? 16 : chunk_depth / 4;
    if (long_runs) blocking.columns = 1024;
    blocking.prefetch_b = true;
    // Several passes over rows that share cache sets, or straddle lines, cost more than a copy.
    const bool awkward = aliases(p_.b.row_stride) || p_.b.row_stride % (cache_line / 2) != 0;
    if (awkward && p_.m > 2 * set_.tile_rows) {
      blocking.family = set_.families.data();
      blocking.vectors = set_.tile_vectors;
      blocking.b = Supply::staged;
      blocking.columns = 512;
    }
    return with_few_rows_of_a(blocking);
  }

  [[nodiscard]] Blocking blocked() const {
    const Index depth = std::clamp<Index>(p_.k, 1, chunk_depth);
    const Index columns = std::min<Index>(fitting(caches_.l2 / 2, depth * element_, 64), 4096);
    const Index width = round_up(std::min(p_.n, columns), set_.lanes);
    const bool prefetch = !in_cache_ && p_.k > shallow_depth;
    const bool b_in_place =
        p_.k == 0 || (is_readable(p_, Role::b) && p_.b.rows_contiguous() &&
                      std::abs(p_.b.row_stride) <= (in_cache_ ? 2 : 1) * narrow_stride);
    const bool plain = p_.k <= chunk_depth && !prefetch && !has_epilogue_steps(p_);
    Blocking blocking{
        .family = plain ? set_.plain : set_.families.data(),
        .panel_family = nullptr,
        .vectors = set_.tile_vectors,
        .a = supply_of_a(width, columns),
        .b = b_in_place ? Supply::in_place : Supply::staged,
        .rows = set_.tile_rows * std::clamp<Index>(work_per_call / (width * depth), 1, 64),
        .columns = columns,
        .depth = chunk_depth,
        .depth_first = false,
        .prefetch_a = prefetch,
        .prefetch_b = prefetch,
        .tile_rows = p_.k <= shallow_depth && width <= 64 ? 16 * tall_tile : tall_tile,
        .tile_columns = columns};
    if (plain && blocking.a == Supply::in_place && stores_directly(p_)) blocking.rows *= 4;
    // Staging that reads or writes across the rows needs enough of them to use whole cache lines.
    const bool across =
        blocking.a == Supply::staged && (!p_.a.rows_contiguous() || is_narrow(p_.a.type));
    if (across || !p_.c.rows_contiguous())
      blocking.rows = std::max(blocking.rows, 8 * set_.tile_rows);
    if (blocking.a == Supply::staged && (across || !a_usable_ || a_is_far())) {
      blocking.tile_columns = std::max(columns, wide_tile_bytes / element_);
    }
    if (p_.k > chunk_depth && 2 * width <= columns) deepen(blocking, width);
    return blocking;
  }

 private:
  /// How many items of `item_bytes` fit `budget`, as a positive multiple of `unit`.
  static Index fitting(Index budget, Index item_bytes, Index unit) {
    return std::max(round_down(budget / item_bytes, unit), unit);
  }

  /// A family that computes separate dot products, where that beats transposing B.
  [[nodiscard]] const Family* family_of_dots(Encoding encoding, Determinism determinism) const {
    const bool few_columns = p_.n < set_.lanes;
    if (determinism == Determinism::repeatable && p_.k >= 8 * set_.lanes) {
      // With more rows, transposing costs no more than adding up the lanes does.
      return p_.m <= 2 || few_columns ? set_.find(Access::dot, encoding) : nullptr;
    }
    const Index lanes_filled = std::min(p_.k / chunk_depth, set_.lanes);
    return few_columns && p_.m * p_.n < lanes_filled ? set_.find(Access::chunks, encoding)
                                                     : nullptr;
  }

  [[nodiscard]] Blocking streaming(const Family& family, Index vectors) const {
    return {.family = &family,
            .panel_family = nullptr,
            .vectors = vectors,
            .a = Supply::in_place,
            .b = Supply::in_place,
            .rows = p_.m,
            .columns = 0,
            .depth = span_depth,
            .depth_first = true,
            .prefetch_a = false,
            .prefetch_b = false,
            .tile_rows = p_.m,
            .tile_columns = 4096};
  }

  /// Whether A is too large to wait in L3 for the next column of tiles.
  [[nodiscard]] bool a_is_far() const { return p_.k > 6 * mebibyte / element_ / p_.m; }

  [[nodiscard]] bool b_is_far() const {
    return real(p_.batch) * real(p_.k) * real(p_.n * size_of(p_.b.type)) > far_bytes;
  }

  [[nodiscard]] bool a_can_be_shared() const {
    return p_.batch == 1 && p_.k + (4 * cache_line) <= shared_budget / element_ / p_.m;
  }

  [[nodiscard]] Blocking with_few_rows_of_a(Blocking blocking) const {
    if (a_usable_ && p_.a.rows_contiguous()) return blocking;
    const bool reused = p_.n > blocking.columns;
    blocking.a = reused && a_can_be_shared() ? Supply::shared : Supply::staged;
    if (blocking.a == Supply::shared) return blocking;
    blocking.depth_first = false;
    // That kernel adds its chunks up before the addend, so it must be given a span at a time.
    if (blocking.family->access != Access::chunks) {
      blocking.depth =
          std::min(blocking.depth, fitting(caches_.l2 / 4, p_.m * element_, chunk_depth));
    }
    return blocking;
  }

  [[nodiscard]] Supply supply_of_a(Index width, Index block_columns) const {
    if (p_.k == 0) return Supply::in_place;
    if (a_usable_ && p_.a.rows_contiguous()) {
      const bool reread = a_is_far() && p_.n > 2 * block_columns;
      return reread || (aliases(p_.a.row_stride) && width > 128) ? Supply::staged
                                                                 : Supply::in_place;
    }
    if (a_usable_ && p_.a.columns_contiguous() &&
        std::abs(p_.a.column_stride) <= (in_cache_ ? 2 : 1) * narrow_stride) {
      return Supply::in_place;
    }
    return p_.n > 2 * block_columns && a_can_be_shared() ? Supply::shared : Supply::staged;
  }

  /// A narrow B leaves room for several chunks at once, so that each row is read in longer runs.
  void deepen(Blocking& blocking, Index width) const {
    const Index bytes_per_k = (p_.m + width) * element_;
    const bool streams_a = blocking.a == Supply::in_place && p_.a.rows_contiguous();
    if (bytes_per_k * chunk_depth > caches_.l2 / 2 || (streams_a && p_.b.columns_contiguous())) {
      // A deeper block gains nothing, and A has to stream past it.
      const Index budget = std::min(caches_.l2 / 2, 256 * kibibyte);
      blocking.depth = std::min(fitting(budget, width * element_, chunk_depth),
                                streams_a ? span_depth : 4 * chunk_depth);
      // The hardware follows a few long rows better than our prefetches do.
      const Index run = std::min(p_.k, blocking.depth);
      if (streams_a && run >= 2 * chunk_depth) blocking.prefetch_a = false;
      if (p_.b.columns_contiguous() && run >= 8 * chunk_depth) blocking.prefetch_b = false;
      if (p_.m <= 4 * set_.tile_rows) blocking.rows = p_.m;
      return;
    }
    // The current block of both operands and the next one fit L2.
    blocking.rows = p_.m;
    blocking.depth = std::min(fitting(caches_.l2 / 4, bytes_per_k, chunk_depth), span_depth);
    // A read across its rows uses a part of each line per pass, so it must stay in L1 between them.
    if (blocking.a == Supply::in_place && !p_.a.rows_contiguous() &&
        bytes_per_k * chunk_depth > caches_.l1 * 3 / 2) {
      blocking.depth = chunk_depth / 4;
    }
  }

  const Problem& p_;
  const KernelSet& set_;
  const Caches& caches_;
  Index element_;
  /// Whether the kernels could read A as it lies.
  bool a_usable_;
  /// Whether both operands fit L2, where prefetching would only get in the way.
  bool in_cache_;
};

}  // namespace

Blocking choose_blocking(const Problem& problem, const KernelSet& set, const Caches& caches,
                         Determinism determinism) {
  if (const auto panels = choose_panel_blocking(problem, set, caches, determinism)) return *panels;
  const Chooser chooser(problem, set, caches);
  // Past a few passes over B, decoding it once into a buffer is cheaper.
  const bool few_rows = problem.k > 0 && problem.m <= 4 * set.tile_rows;
  std::optional<Blocking> streamed;
  if (const Family* family = few_rows ? family_in_place(problem, set) : nullptr) {
    if (family->access == Access::columns) {
      streamed = chooser.stream_columns(family, determinism);
    } else if (is_in_panels(problem.b)) {
      streamed = chooser.stream_panels(*family);
    } else {
      streamed = chooser.sweep_rows(*family);
    }
  }
  return streamed ? *streamed : chooser.blocked();
}

const Family* family_in_place(const Problem& problem, const KernelSet& set) {
  const Tensor& b = problem.b;
  if (needs_dequantizing(problem.b_scaling())) return nullptr;
  const Encoding encoding = encoding_of(b.type, problem.precision);
  if (is_in_panels(b)) {
    return set.find(
        is_packed(b.layout) && traits(b.type).interleave == 2 ? Access::pairs : Access::rows,
        encoding);
  }
  // A single column counts as contiguous both ways, and is best read along K.
  if (b.columns_contiguous() && (problem.n == 1 || !b.rows_contiguous())) {
    return set.find(Access::columns, encoding);
  }
  return b.rows_contiguous() ? set.find(Access::rows, encoding) : nullptr;
}

}  // namespace tilemul::cpu
