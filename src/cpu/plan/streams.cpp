// The sizes of the nest in which a few rows of A pass over B as it comes.
#include "cpu/plan/streams.hpp"

#include <cstdlib>

namespace tilemul::cpu {
namespace {

class Streamer : Sizing {
 public:
  explicit Streamer(const Sizing& start) : Sizing(start) {}

  [[nodiscard]] std::optional<Blocking> run() {
    return stream() ? std::optional(made_) : std::nullopt;
  }

 private:
  bool stream() {
    if (traits_of(kernel_.access).streams_a) return stream_a();
    const Index most_rows =
        std::max(most_streamed_rows(p_, set_, tuning_), tuning_.streamed_passes * kernel_.height());
    if (kernel_.widens() || p_.m > most_rows) return false;
    if (p_.k == 0 || (is_main_ && &kernel_ != kernel_in_place(p_, set_))) return false;
    const bool in_panels = kernel_.takes_words() || is_in_panels(p_.b);
    const Index widest = in_panels && !is_in_cache() ? tuning_.widest_tile : max_tile_vectors;
    made_.vectors = vectors_for(kernel_, set_, p_.m, in_panels, widest);
    made_.columns = 256;
    made_.depth = span_depth;
    made_.depth_first = true;
    if (kernel_.height(made_.vectors) == 0) return false;
    if (kernel_.takes_words()) {
      stream_words();
    } else if (traits_of(kernel_.access).runs_along_k) {
      stream_columns();
    } else if (in_panels) {
      made_.columns = made_.vectors * set_.lanes;
      // One or two rows read several panels at once, and the hardware keeps up with those unaided.
      if (p_.m > 2) made_.depth = 4 * chunk_depth;
      made_.prefetch_b = p_.m > 2 && !is_in_cache();
      shorten_turns(4);
    } else if (!sweep_rows()) {
      return false;
    }
    supply_few_rows_of_a();
    return true;
  }

  void stream_columns() {
    // Two vectors of columns at once are more than L1 has ways, if they share its sets.
    if (aliases(2 * p_.b.column_stride)) made_.vectors = 1;
    // More rows have enough sums in one vector, but for the last few columns.
    if (p_.m > 2 && p_.n > 4 * set_.lanes) made_.vectors = 1;
    // In 512 bits they are also more streams than most memories keep up with.
    if (set_.has_512_bits() && b_is_far(p_, tuning_) && !tuning_.fetches_side_by_side)
      made_.vectors = 1;
    // In 256 bits, only a tile of one vector fetches the runs that follow its own.
    if (!set_.has_512_bits() && kernel_.fetches_next_runs && p_.k >= chunk_depth &&
        b_is_far(p_, tuning_) && tuning_.fetches_next_runs)
      made_.vectors = 1;
    if (kernel_.access == Access::dot) keep_rows_in_l1();
  }

  /// A few columns of B wait in the cache, and it is A that streams.
  bool stream_a() {
    made_.depth = span_depth;
    made_.tile_rows = std::min<Index>(p_.m, 4096);
    // Many rows repay a copy that spares the kernel its shuffles of B.
    const Index repaying = p_.n > most_quad_columns ? 64 : 40;
    if (!p_.b.rows_contiguous() && p_.n > 4 && p_.m >= (p_.n > 8 ? repaying : 192) &&
        p_.k <= caches_.l2 / 4 / cache_line)
      made_.b = Supply::staged;
    if (!stores_directly(p_, kernel_)) made_.rows = std::min<Index>(p_.m, 256);
    // Rows that pass over B twice wait in the cache meanwhile.
    if (p_.n > most_quad_columns) made_.rows = std::min<Index>(p_.m, 48);
    return true;
  }

  /// Dot products read all of A for every few columns.
  void keep_rows_in_l1() {
    const Index depth = fitting(caches_.l1 * 2 / 3, p_.m * element_, 4 * chunk_depth);
    if (kernel_.a != AFormat::floats || !set_.has_512_bits() || p_.m < 3 ||
        p_.n <= fewest_columns || 3 * depth > 2 * p_.k || aliases(p_.b.column_stride))
      return;
    made_.depth = std::min(depth, made_.depth);
    made_.columns = fewest_columns;
  }

  /// A stream asks for as much as it reads, which in long turns would stall it.
  void shorten_turns(Index shortest) {
    const Index passes = ceil_div(p_.m, kernel_.height(made_.vectors));
    const Index most = passes * tuning_.most_bytes_per_turn * 8 / made_.columns / kernel_.b_bits();
    made_.prefetch_period = most >= 16 ? 16 : std::max<Index>(most >= 8 ? 8 : 4, shortest);
  }

  void stream_words() {
    // Two panels take more rows in one pass, and fetch themselves ahead.
    if (p_.m > (is_in_cache() ? kernel_.height(made_.vectors) : 4) &&
        p_.m <= std::min(tuning_.two_panel_rows, kernel_.height(2)))
      made_.vectors = 2;
    const Index width = made_.vectors * set_.lanes;
    made_.depth_first = false;
    made_.depth = std::min(fitting(caches_.l2 / 2, p_.m * word_bytes, chunk_depth), span_depth);
    if (p_.b.layout == Layout::column_panels) {
      made_.columns =
          p_.m > kernel_.height(made_.vectors) ? width : std::max(width, fewest_columns);
      // A tile that has several panels, or decodes, needs no help for one pass, unless it is large.
      const Index unaided = std::min<Index>(kernel_.height(made_.vectors), 16 / made_.vectors);
      made_.prefetch_b =
          !is_in_cache() && p_.m > (width > panel_width || kernel_.decodes() ? unaided : 2);
      if (!made_.prefetch_b) return;
      // The next block waits in L2 beside this one.
      made_.depth = std::min(made_.depth, depth_fitting(tuning_.block_bytes() / 2, made_.columns));
      // Other kernels take a turn for each group, or for each step of their unit.
      if (kernel_.prefetch_period > regular_depth && kernel_.unit == nullptr)
        shorten_turns(step_depth);
      return;
    }
    made_.b = Supply::staged;
    if (runs_down_columns(p_.b)) {
      made_.columns =
          std::max(fitting(8 * caches_.l1 / 2, p_.k * b_bits(), width), 2 * panel_width);
      made_.columns = std::min(made_.columns, made_.tile_columns);
      made_.depth = std::min(made_.depth, depth_fitting(caches_.l2 / 4, made_.columns));
    } else {
      // The hardware prefetches a row well only if a long run of it is read.
      made_.columns = kernel_.b_bits() > 8 ? 512 : 1024;
      made_.depth = std::min(made_.depth, depth_fitting(caches_.l1 * 2 / 3, block_width()));
    }
  }

  /// B stored [K, N]: a few of its rows across the whole tile, with the chains parked in between.
  bool sweep_rows() {
    if (kernel_.plain != nullptr && p_.n <= set_.lanes && suits_plain_kernel(p_, kernel_)) {
      made_.kernel = kernel_.plain;
      made_.vectors = 1;
    }
    // Short rows of floats are left to another nest, which reads a whole block in place.
    if (p_.n * size_of(p_.b.type) <= narrow_stride) return kernel_.a != AFormat::floats;
    if (p_.m == 1 && kernel_.sweeping != nullptr && tuning_.sweeps_lone_row &&
        p_.n >= 16 * set_.lanes && p_.k >= 32) {
      made_.whole = kernel_.sweeping;
      made_.depth = chunk_depth;
      made_.columns = made_.tile_columns = swept_bytes / element_;
      return true;
    }
    if (is_main_ && is_swept_behind_prefetcher(p_, set_, tuning_)) return sweep_behind_prefetcher();
    const bool is_far = b_is_far(p_, tuning_);
    if (is_swept_down_columns(p_, set_, tuning_)) return sweep_down_columns(is_far);
    const bool is_unaided = is_swept_unaided(p_, set_, tuning_);
    if (is_unaided && gains_from_a_narrower_tile()) --made_.vectors;
    if (fits_two_caches(p_, set_, tuning_)) {
      // With few k, setting up each block and tile would take a good part of the time.
      if (is_main_ && p_.k <= chunk_depth / 2 && stores_directly(p_, kernel_) &&
          suits_plain_kernel(p_, kernel_)) {
        made_.kernel = kernel_.plain;
        made_.columns = made_.tile_columns;
      }
      made_.columns = round_up(made_.columns, made_.vectors * set_.lanes);
      return true;
    }
    made_.columns = round_up(made_.columns, made_.vectors * set_.lanes);
    made_.depth_first = false;
    made_.tile_columns = fitting(caches_.l2 / 2, p_.m * element_, 64);
    is_unaided ? sweep_unaided(is_far) : sweep_in_short_turns(is_far);
    return true;
  }

  void sweep_unaided(bool is_far) {
    made_.depth = is_far || !set_.has_512_bits() ? chunk_depth / 4 : tuning_.unaided_depth;
    if (set_.has_512_bits() || p_.m <= 4) return;
    // A main tile of 256 bits takes one line of each row, and the first pass fetches the next.
    made_.depth = chunk_depth / 2;
    made_.first_pass_lead = cache_line;
  }

  /// The block does not stay in L1, and a narrower tile passes over it less often.
  [[nodiscard]] bool gains_from_a_narrower_tile() const {
    return set_.has_512_bits() && tuning_.unaided_depth == chunk_depth &&
           p_.m > 2 * set_.main_rows && p_.k >= 16 &&
           kernel_.height(made_.vectors - 1) > set_.main_rows;
  }

  /// Every pass over a small block fetches its share of the next, so memory is never idle.
  bool sweep_behind_prefetcher() {
    made_.vectors = set_.main_vectors - 1;
    const bool is_few = p_.m < 16;
    made_.columns = (is_few ? 4 : 2) * made_.vectors * set_.lanes;
    made_.depth = chunk_depth / (is_few ? 4 : 1);
    made_.depth_first = false;
    made_.tile_columns = fitting(caches_.l2 / 2, p_.m * element_, made_.columns);
    made_.prefetch_b = true;
    made_.prefetch_period = is_few ? 4 : 8;
    if (aliases(p_.a.row_stride) && !is_few) made_.a = Supply::staged;
    return true;
  }

  /// All rows pass over a narrow chunk, about the size of L1. The first pass fetches later
  /// rows of it from L3. Memory is too slow for that, so from there it fetches the next columns.
  bool sweep_down_columns(bool is_far) {
    // Two tiles of up to four rows need a third vector to hide the FMAs' latency.
    const bool widens = !is_far && p_.m > set_.main_rows && p_.m <= 2 * kernel_.height(3);
    made_.vectors = widens ? 3 : set_.main_vectors;
    made_.columns = (is_far ? 1 : 2) * made_.vectors * set_.lanes;
    made_.depth = chunk_depth;
    made_.depth_first = false;
    made_.tile_columns = fitting(caches_.l2 / 2, p_.m * element_, made_.columns);
    made_.first_pass_lead = is_far ? cache_line : 14 * p_.b.row_stride;
    return true;
  }

  void sweep_in_short_turns(bool is_far) {
    if (p_.m <= std::min<Index>(kernel_.height(made_.vectors), 4)) {
      // As many streams as L1 has ways.
      made_.depth = 8;
      made_.columns = made_.tile_columns;
      const bool short_rows = std::abs(p_.b.row_stride) < 4 * kibibyte;
      if (is_far) {
        // Memory keeps up best if the streams advance in short turns, each in a page of its own.
        if (made_.vectors > 4 && size_of(p_.b.type) >= element_) made_.vectors = 4;
        made_.prefetch_b = short_rows;
      } else if (short_rows && !aliases(4 * p_.b.row_stride)) {
        // Short rows that spread over L1's sets share pages, and need fewer turns.
        made_.depth = 32;
      }
      return;
    }
    const bool long_runs = is_far && p_.m <= max_tile_rows;
    made_.depth = long_runs ? 16 : chunk_depth / 4;
    // A short last block would leave too little time to fetch the one after it.
    if (long_runs) {
      const Index blocks = std::max<Index>(p_.n / (4 * made_.columns), 1);
      made_.columns = round_up(ceil_div(p_.n, blocks), made_.vectors * set_.lanes);
    }
    made_.prefetch_b = true;
    // Several passes over rows that share cache sets, or straddle lines, cost more than a copy.
    const bool awkward = aliases(p_.b.row_stride) || p_.b.row_stride % (cache_line / 2) != 0;
    if (awkward && kernel_.a == AFormat::floats && p_.m > 2 * set_.main_rows) {
      made_.kernel = &set_.main();
      made_.vectors = set_.main_vectors;
      made_.b = Supply::staged;
      made_.columns = 512;
    }
  }

  void supply_few_rows_of_a() {
    if ((a_usable_ && p_.a.rows_contiguous()) || broadcasts_across_rows()) return;
    // Otherwise each tile stages A only once, or in less time than a phase of its own would take.
    const bool is_reused = made_.depth_first && p_.n > made_.columns &&
                           real(p_.m) * real(p_.k * element_) > real(caches_.l1 / 4);
    made_.a = is_reused && a_can_be_shared() ? Supply::shared : Supply::staged;
    if (made_.a == Supply::shared) return;
    made_.depth_first = false;
    // That kernel adds its chunks up before the addend, so it must be given a span at a time.
    if (kernel_.access != Access::chunks && !kernel_.takes_words())
      made_.depth = std::min(made_.depth, fitting(caches_.l2 / 4, p_.m * element_, chunk_depth));
  }
};

}  // namespace

std::optional<Blocking> sized_as_stream(const Sizing& start) { return Streamer(start).run(); }

bool is_swept_behind_prefetcher(const Problem& problem, const KernelSet& set,
                                const Tuning& tuning) {
  const double bytes = real(problem.k) * real(problem.n * set.element());
  return tuning.prefetched_rows.contains(problem.m) && set.has_512_bits() &&
         problem.b.type == Type::f32 && is_readable(problem, Role::b) &&
         problem.b.rows_contiguous() && problem.k >= chunk_depth / 2 &&
         2 * bytes > real(tuning.caches.l2) &&
         real(problem.batch) * bytes > real(2 * tuning.far_bytes());
}

bool is_swept_down_columns(const Problem& problem, const KernelSet& set, const Tuning& tuning) {
  const Range rows = b_is_far(problem, tuning) ? tuning.descending_rows_from_memory
                                               : tuning.descending_rows_from_l3;
  // A chunk's lines must spread over the sets of L1.
  return rows.contains(problem.m) && set.lanes == 8 && problem.b.type == Type::f32 &&
         is_readable(problem, Role::b) && problem.b.rows_contiguous() &&
         problem.n * set.element() > narrow_stride && !aliases(2 * problem.b.row_stride) &&
         problem.k >= chunk_depth / 2 &&
         real(problem.k) * real(problem.n * set.element()) > real(tuning.caches.l2);
}

bool is_swept_unaided(const Problem& problem, const KernelSet& set, const Tuning& tuning) {
  if (!problem.b.rows_contiguous()) return false;
  const bool decodes = !is_readable(problem, Role::b);
  // A narrower tile takes one line of each row, and those must spread over the sets of L1.
  if (!set.has_512_bits()) {
    // Fewer rows against a B in L2 are streamed anyway, in main tiles.
    const bool gains = problem.m > 20 || !fits_two_caches(problem, set, tuning) ||
                       real(problem.k) * real(problem.n * set.element()) > real(tuning.caches.l2);
    return gains && set.lanes == 8 && problem.m <= tuning.unaided_rows_in_256_bits &&
           problem.b.type == Type::f32 && !decodes && !aliases(4 * problem.b.row_stride);
  }
  // With few k, the output dominates, and is best written in longer runs.
  if (fits_two_caches(problem, set, tuning))
    return !decodes && problem.m <= std::min(tuning.unaided_rows_in_l2, 2 * problem.k);
  const Range rows = decodes ? tuning.unaided_decoding_rows : tuning.unaided_rows;
  return rows.contains(problem.m);
}

}  // namespace tilemul::cpu
