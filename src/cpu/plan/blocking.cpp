// The sizes of the loop nests that keep a block of B in a cache.
#include "cpu/plan/blocking.hpp"

#include <cstdlib>

#include "cpu/plan/sizing.hpp"
#include "cpu/plan/streams.hpp"
#include "cpu/stage/buffers.hpp"
#include "cpu/stage/decode.hpp"

namespace tilemul::cpu {
namespace {

/// The most that a worker's own copy of A may take.
constexpr Index own_budget = 4 * mebibyte;
/// Tiles of this many rows make the staging of B cost under 1%.
constexpr Index tall_tile = 1024;
/// Where no sums wait between blocks, only the epilogue's rows of parameters grow with a tile.
constexpr Index widest_tile = 32768;
/// This many rows repay a copy of a B whose loads would straddle cache lines.
constexpr Index rows_for_aligning = 128;
/// Multiply-adds of f32 per row of A in one kernel call, enough to dwarf the cost of the call.
constexpr double work_per_call = 16384;
/// With no more k than this the output dominates, and the hardware prefetches it best unaided.
constexpr Index shallow_depth = 64;
/// A block's scales and zero points stay in L2 however small their groups are.
constexpr Index most_segments = 1024;
/// The columns of a block whose tiles fetch later rows.
constexpr Index narrow_block = 128;
/// Whole register tiles, and whole vectors for a transposition.
constexpr Index strip_unit = 48;
/// The vectors of a tile of 256 bits that is bound by its stores.
constexpr Index wider_stores = 3;

bool is_staged_across_rows(const Tensor& a) { return !a.rows_contiguous() || is_narrow(a.type); }

/// Staging that reads or writes across the rows needs enough of them to use whole cache lines.
void take_whole_lines(Blocking& blocking, const KernelSet& set) {
  blocking.rows = std::max(blocking.rows, round_up(8 * set.main_rows, blocking.kernel->height()));
}

class Blocker : Sizing {
 public:
  using Sizing::Sizing;

  [[nodiscard]] std::optional<Blocking> run() {
    // Only a single block is sure to be shallow enough for f32 to sum integers exactly.
    if (kernel_.a == AFormat::floats && p_.summation != Summation::floats && p_.k > 0 &&
        made_.nest != Nest::one_block)
      return std::nullopt;
    if (!fits_nest()) return std::nullopt;
    if (made_.nest != Nest::one_block) keep_within_budget();
    // Two workers would fight over the lines where their tiles meet in each row.
    if (is_one_block_deep()) made_.tile_columns = widest_tile;
    choose_shallow();
    if (made_.kernel == kernel_.plain) keep_b_in_registers();
    made_.streams_out = can_stream(made_.whole != nullptr ? kernel_.shallow_streams
                                                          : made_.kernel->main_tile_streams) &&
                        gains_from_streaming();
    if (suits_row_by_row()) made_.whole = kernel_.row_by_row;
    // Each call waits until the lines that it streamed have left.
    if (made_.streams_out && made_.a == Supply::in_place && p_.k <= shallow_depth)
      made_.rows = std::max(made_.rows, 2 * strip_unit);
    return made_;
  }

 private:
  [[nodiscard]] bool is_one_block_deep() const {
    return (made_.nest == Nest::wide_blocks || made_.nest == Nest::deep_blocks) &&
           !made_.fetches_later_rows && p_.k <= std::min(made_.depth, span_depth_of(p_));
  }

  void choose_shallow() {
    const bool is_needed = kernel_.takes_words() &&
                           (writes_far_in_pieces() || outruns_register_tiles() ||
                            (can_stream(kernel_.shallow_streams) && gains_from_streaming())) &&
                           can_be_shallow(p_, kernel_, 3);
    if (kernel_.micro == nullptr || is_needed) made_.prefetch_a = made_.prefetch_b = false;
    if ((is_needed || can_be_shallow(p_, kernel_)) && std::min(p_.k, span_depth) <= made_.depth &&
        !made_.prefetch_a && !made_.prefetch_b)
      made_.whole = kernel_.shallow;
  }

  /// Setting those up takes a good part of the time of a few lines of bytes, most of all where they
  /// are narrow. The shallow kernel's last strip may be partly idle, so it needs many rows.
  [[nodiscard]] bool outruns_register_tiles() const {
    return tuning_.prefers_shallow_bytes && set_.has_512_bits() && a_bytes_ == 1 &&
           p_.m >= strip_unit && (p_.n >= set_.lanes || p_.k <= 2 * cache_line);
  }

  /// Register tiles wait for such a C. The shallow kernel writes it in order, and fetches it ahead.
  [[nodiscard]] bool writes_far_in_pieces() const {
    return set_.has_512_bits() && stores_directly(p_, kernel_) &&
           (p_.c.row_stride % cache_line != 0 || p_.n <= 2 * set_.lanes) &&
           real(p_.batch) * output_bytes(p_) > real(tuning_.far_bytes());
  }

  /// With a word or two of K, C takes the time, and from beyond L2 it comes fastest as one stream.
  /// Each row then reads all of the block of B, which must stay in L1 beside that stream.
  [[nodiscard]] bool suits_row_by_row() const {
    return made_.whole != nullptr && kernel_.row_by_row != nullptr && !made_.streams_out &&
           p_.k * a_bytes_ <= 2 * word_bytes && p_.n >= 256 &&
           block_width() * 2 * word_bytes <= caches_.l1 / 2 && stores_directly(p_, kernel_) &&
           output_bytes(p_) > real(2 * caches_.l2);
  }

  [[nodiscard]] bool can_stream(bool kernel_streams) const {
    return kernel_streams && made_.resident.empty() && stores_directly(p_, kernel_) &&
           p_.c.row_stride % cache_line == 0;
  }

  /// A tiny product of a large batch would not repay the wait at the end of each call.
  [[nodiscard]] bool gains_from_streaming() const {
    const double bytes = output_bytes(p_);
    return tuning_.streams_large_outputs && bytes >= real(4 * kibibyte) &&
           2 * real(p_.batch) * bytes > 3 * real(caches_.l3);
  }

  void keep_b_in_registers() {
    // Those kernels read B in plain rows.
    if (p_.k == 0 || p_.k > std::ssize(kernel_.resident) || made_.copying != nullptr ||
        made_.nest == Nest::deep_blocks || (made_.b == Supply::in_place && is_in_panels(p_.b)))
      return;
    const std::span widths = kernel_.resident[static_cast<std::size_t>(p_.k - 1)];
    const Index strips = ceil_div(p_.n, std::ssize(widths) * set_.lanes);
    // One vector has a broadcast for every FMA, which a register tile can partly avoid.
    if (p_.n <= set_.lanes && p_.k >= 8 && p_.m > 4 && tuning_.broadcasts < 1.5) return;
    if (strips > 1) {
      // Strips write short runs of C, which only the caches take well.
      if (widths.size() < 3 || p_.m < std::min<Index>(p_.k, 6) || c_is_far(p_, tuning_)) return;
      if (output_bytes(p_) > real(caches_.l2)) made_.rows = std::min(made_.rows, strip_unit);
    }
    made_.resident = widths;
    // So few columns of A are as many streams as L1 has ways.
    if (a_usable_ && p_.a.columns_contiguous() && (p_.k <= 8 || !aliases(p_.a.column_stride)))
      made_.a = Supply::in_place;
  }

  bool fits_nest() {
    const bool keeps_blocks = is_main_ || kernel_.takes_words();
    if (made_.nest == Nest::one_block) return !kernel_.takes_words() && one_block();
    if (made_.nest == Nest::chunks_in_l1) return kernel_.widens() && chunks_in_l1();
    if (made_.nest == Nest::wide_blocks) return keeps_blocks && wide_blocks();
    if (made_.nest == Nest::deep_blocks) return keeps_blocks && p_.k > 0 && deep_blocks();
    const std::optional<Blocking> stream = sized_as_stream(*this);
    if (stream) made_ = *stream;
    return stream.has_value();
  }

  bool one_block() {
    const auto [m, n, k] = std::array{p_.m, p_.n, p_.k};
    if (k > chunk_depth || real(m) * real(k * element_) > real(caches_.l2 / 2) ||
        real(m) * real(n * element_) > real(caches_.l2) || kernel_.access == Access::chunks)
      return false;
    const Index budget = 2 * caches_.l1;
    const bool is_near = k == 0 || (is_readable(p_, Role::b) && p_.b.rows_contiguous() &&
                                    k * std::abs(p_.b.row_stride) <= budget);
    if (!is_near && k * n * element_ > budget) return false;
    const bool in_panels = !is_near && is_in_panels(p_.b) && &kernel_ == kernel_in_place(p_, set_);
    made_.vectors = vectors_for(kernel_, set_, m, in_panels);
    if (is_bound_by_short_stores() && !in_panels && n > set_.main_columns())
      made_.vectors = std::max(made_.vectors, wider_stores);
    const Index height = kernel_.height(made_.vectors);
    if (height == 0) return false;
    const bool is_direct = stores_directly(p_, kernel_);
    if (is_main_ && !is_near && !in_panels && (m > height || &kernel_ != kernel_in_place(p_, set_)))
      made_.b = Supply::staged;
    if (is_main_ && suits_plain_kernel(p_, kernel_)) made_.kernel = kernel_.plain;
    if (!a_usable_ || (traits_of(kernel_.access).runs_along_k && !p_.a.rows_contiguous() &&
                       !broadcasts_across_rows()))
      made_.a = Supply::staged;
    // Buffers hold a strip of rows at a time, so that they stay in the nearest cache.
    const Index row_bytes = (made_.a == Supply::staged ? padded_stride(k * element_) : 0) +
                            (is_direct ? 0 : padded_stride(n * element_));
    if (m * row_bytes > caches_.l1)
      made_.rows = std::min(m, round_up((caches_.l1 / 4 / row_bytes) + 1, strip_unit));
    made_.tile_columns = n;
    return true;
  }

  bool chunks_in_l1() {
    const Index depth = std::min(round_up(p_.k, step_depth), chunk_depth);
    made_.b = Supply::staged;
    made_.vectors = vectors_for(kernel_, set_, p_.m, true);
    // Fewer columns would not repay setting a block up, or leave a few rows too few chains.
    const Index fewest = kernel_.a == AFormat::floats
                             ? std::max(2 * set_.lanes, (p_.m < 4 ? 2 : 1) * panel_width)
                             : fewest_columns;
    made_.columns =
        std::min<Index>(fitting(8 * caches_.l1 / 2, depth * kernel_.b_bits(), fewest), 1024);
    // Packed panels and columns are followed down K, and rows across N.
    made_.depth_first = p_.b.layout == Layout::column_panels || runs_down_columns(p_.b);
    // The widener of floats fetches packed panels ahead itself.
    made_.prefetch_b =
        !is_in_cache() && (kernel_.a != AFormat::floats || p_.b.layout != Layout::column_panels);
    made_.rows = made_.tile_rows = std::min(p_.m, tall_tile / 2);
    if (!made_.depth_first) made_.tile_columns = 1024;
    if (!a_usable_ || !p_.a.rows_contiguous() || aliases(p_.a.row_stride))
      made_.a = p_.m > strip_unit ? staged_or_shared() : Supply::staged;
    return true;
  }

  bool wide_blocks() {
    // An exact sum has no chunks, so it goes as deep as lets a strip of A take a quarter of L1.
    if (kernel_.a != AFormat::floats && p_.k > chunk_depth) {
      const bool along_rows = p_.b.layout != Layout::column_panels && !runs_down_columns(p_.b);
      made_.depth = std::min(fitting(caches_.l1 / 4, kernel_.height() * a_bytes_, chunk_depth),
                             along_rows ? 2 * chunk_depth : span_depth);
    }
    if (is_main_ && suits_later_rows(p_, set_, tuning_)) return narrow_blocks();
    keep_block_in_l2();
    if (gains_from_wider_stores()) {
      made_.b = Supply::in_place;
      made_.vectors = wider_stores;
    }
    const Index width = block_width();
    // The plain kernel takes K in one piece.
    if (!is_main_ || p_.k <= chunk_depth) return true;
    if (2 * width <= made_.columns) deepen(width);
    if (is_followed_unaided()) made_.prefetch_a = made_.prefetch_b = false;
    if (made_.prefetch_b && has_a_followed_unaided()) made_.prefetch_a = false;
    // Panels that are read across lose nothing by a shallow block, which then fits L1.
    if (p_.m <= max_tile_rows && p_.b.layout == Layout::row_panels) {
      made_.depth = chunk_depth / 4;
      made_.tile_columns = 4096;
      made_.prefetch_b = made_.prefetch_b && b_is_far(p_, tuning_);
    }
    return true;
  }

  /// With so few k, C takes the time, and a main tile of 256 bits writes only one line of each row.
  [[nodiscard]] bool is_bound_by_short_stores() const {
    return is_main_ && 2 * set_.lanes * element_ == cache_line &&
           kernel_.height(wider_stores) > 0 && p_.k > 0 && p_.k <= 6;
  }

  [[nodiscard]] bool gains_from_wider_stores() const {
    return made_.kernel == kernel_.plain && is_bound_by_short_stores() && p_.n >= 256 &&
           is_readable(p_, Role::b) && p_.b.rows_contiguous() &&
           output_bytes(p_) <= real(2 * tuning_.far_bytes());
  }

  /// Copying B is a good part of the work, so each block is small, and has arrived by its turn.
  bool narrow_blocks() {
    made_.columns = (p_.k > chunk_depth ? 1 : 2) * narrow_block;
    made_.depth = depth_fitting(caches_.l2 / 4, narrow_block);
    made_.rows = kernel_.height();
    made_.tile_columns = fitting(caches_.l2 / 2, p_.m * element_, made_.columns);
    made_.a = a_usable_ && (p_.a.rows_contiguous() || has_too_few_blocks_to_transpose_a())
                  ? Supply::in_place
                  : staged_or_shared();
    made_.b = Supply::staged;
    choose_copying();
    made_.fetches_later_rows = true;
    return true;
  }

  /// Those blocks pass over an A that lies along M, whose lines then have to wait in L2.
  [[nodiscard]] bool has_too_few_blocks_to_transpose_a() const {
    return tuning_.crosswise_a_bytes > 0 && set_.has_512_bits() && p_.n <= 4 * narrow_block &&
           p_.a.columns_contiguous() && std::abs(p_.a.column_stride) <= 2 * kibibyte;
  }

  bool deep_blocks() {
    // A row of bytes that is not aligned would fetch two lines for each one that is used.
    const bool straddles =
        kernel_.takes_words() && p_.b.rows_contiguous() && p_.b.row_stride % cache_line != 0;
    const Index deepest =
        depth_fitting(tuning_.block_bytes(), (straddles ? 2 : 1) * fewest_columns);
    made_.depth = std::min(round_up(ceil_div(p_.k, ceil_div(p_.k, deepest)), chunk_depth), deepest);
    keep_block_in_l2();
    made_.depth_first = true;
    // An A that waits in L2 can pass over the narrowest blocks, which workers share most evenly.
    if (made_.passes_over_words_in_place() && set_.has_512_bits() && made_.prefetch_b &&
        p_.k >= 2 * chunk_depth && real(p_.m) * real(p_.k * a_bytes_) <= real(caches_.l2 / 2)) {
      made_.columns = fewest_columns;
      made_.rows = std::max(made_.rows, strip_unit);
    }
    // A taller tile takes no more of any cache, and copies B less often.
    if (is_main_ && made_.a != Supply::staged) made_.tile_rows = 4 * tall_tile;
    // The copying kernel fetches its own rows ahead.
    if (made_.copying != nullptr && !is_in_panels(p_.b)) made_.prefetch_b = false;
    return true;
  }

  /// Given the depth: a block of B fills its part of L2, and strips of A pass through L1.
  void keep_block_in_l2() {
    const Index depth = std::clamp<Index>(p_.k, 1, made_.depth);
    // Where B is not copied, the next block has to wait beside this one.
    const Index bits =
        (kernel_.takes_words() && b_stays_in_place() ? 6 : 8) * tuning_.block_bytes();
    made_.columns = std::min(fitting(bits, depth * b_bits(), 64), most_columns(depth));
    const Index width = block_width();
    const bool prefetch =
        !is_in_cache() && p_.k > (is_main_ ? tuning_.unfetched_depth : shallow_depth);
    const bool is_direct = stores_directly(p_, kernel_);
    const bool is_plain =
        is_main_ && !prefetch && !has_epilogue_steps(p_) && suits_plain_kernel(p_, kernel_);
    if (is_plain) made_.kernel = kernel_.plain;
    made_.a = supply_of_a(width);
    made_.b = b_stays_in_place() ? Supply::in_place : Supply::staged;
    const double work = real(width * depth) * kernel_.multiply_cost;
    const Index vectors = std::min(width / set_.lanes, kernel_.vectors);
    made_.rows = std::max(kernel_.height(), kernel_.height(vectors)) *
                 std::clamp<Index>(static_cast<Index>(work_per_call / work), 1, 64);
    made_.prefetch_b = prefetch && (tuning_.fetches_codes_from_l3 || !kernel_.takes_words() ||
                                    p_.b.layout != Layout::strided || b_is_far(p_, tuning_));
    choose_prefetch_of_a(prefetch, width);
    // The narrower tiles of a ragged block are taller, and a strip should hold whole ones of each.
    if (is_main_ && !is_plain && made_.nest == Nest::wide_blocks && vectors == kernel_.vectors &&
        width % set_.main_columns() != 0 && width < 3 * set_.main_columns())
      made_.rows = std::max(made_.rows, 4 * set_.main_rows);
    made_.tile_rows = p_.k <= shallow_depth && width <= 64 ? 16 * tall_tile : tall_tile;
    made_.tile_columns = made_.columns;
    if (is_plain && made_.a == Supply::in_place && is_direct) made_.rows *= 4;
    const bool across = made_.a == Supply::staged && is_staged_across_rows(p_.a);
    if (across || !p_.c.rows_contiguous()) take_whole_lines(made_, set_);
    if (made_.a == Supply::staged &&
        (across || !a_usable_ || a_is_far() || kernel_.unit != nullptr))
      made_.tile_columns = std::max(made_.columns, wide_tile_bytes / element_);
    if (made_.b == Supply::staged && is_main_) stage_floats_of_b(prefetch, depth);
  }

  void choose_prefetch_of_a(bool prefetch, Index width) {
    const bool streams = made_.a == Supply::in_place && p_.a.rows_contiguous();
    if (streams ? width <= tuning_.unaided_columns
                : !is_short(p_.a.column_stride) && reads_a_crosswise(width))
      return;
    // Against words, rows of A are long or packed together, and the hardware follows them.
    made_.prefetch_a = prefetch && (kernel_.a == AFormat::floats || made_.a == Supply::staged);
    if (streams && kernel_.a != AFormat::floats && p_.k > shallow_depth &&
        p_.k * a_bytes_ <= tuning_.unfollowed_row_bytes &&
        real(p_.batch) * real(p_.m) * real(p_.k * a_bytes_) > real(2 * caches_.l2)) {
      made_.prefetch_a = true;
      made_.rows = std::max(made_.rows, 4 * kernel_.height());
    }
  }

  void stage_floats_of_b(bool is_fetched, Index depth) {
    if (is_fetched) choose_copying();
    // A block that only a few rows read need never leave L1.
    if (p_.m > 4 * set_.main_rows || made_.copying != nullptr) return;
    made_.columns =
        std::min(made_.columns, fitting(caches_.l1 / 2, depth * element_, fewest_columns));
  }

  /// Where the output dominates, it is best written in long runs.
  [[nodiscard]] Index most_columns(Index depth) const {
    if (kernel_.a == AFormat::floats || depth <= step_depth) return 4096;
    if (c_is_far(p_, tuning_)) return p_.k <= chunk_depth && set_.has_512_bits() ? 4096 : 1024;
    // The shallow kernel fetches no B ahead, so one line of K stays in L1. More hide the wait.
    return can_be_shallow(p_, kernel_)
               ? std::min<Index>(fitting(8 * caches_.l1 / 3, depth * b_bits(), 64), 1024)
               : 1024;
  }

  void choose_copying() {
    const Kernel* const direct = kernel_in_place(p_, set_);
    // A tile narrower than a panel would not advance through the panels by a constant step.
    if (direct != nullptr && (!is_in_panels(p_.b) || set_.main_columns() >= panel_width) &&
        p_.n >= made_.columns) {
      made_.copying = KernelSet::find(set_.copying, direct->access, direct->b);
    }
  }

  [[nodiscard]] bool b_stays_in_place() const {
    if (kernel_.takes_words()) return !kernel_.widens() && p_.b.layout == Layout::column_panels;
    if (p_.k == 0) return true;
    if (!is_readable(p_, Role::b) || !p_.b.rows_contiguous()) return false;
    const Index stride = std::abs(p_.b.row_stride);
    if (stride % cache_line != 0) return is_short(stride) && p_.m < rows_for_aligning;
    return is_short(stride) ||
           (stride <= tuning_.uncopied_row_bytes && set_.has_512_bits() && is_in_cache() &&
            made_.nest == Nest::wide_blocks && p_.m <= tall_tile / 2);
  }

  [[nodiscard]] Supply supply_of_a(Index width) const {
    if (p_.k == 0) return Supply::in_place;
    if (a_usable_ && p_.a.rows_contiguous()) {
      // A matrix unit reads aligned rows twice as fast.
      const bool collides =
          (tuning_.stages_aliased_rows && aliases(p_.a.row_stride)) || kernel_.unit != nullptr;
      if (made_.nest == Nest::deep_blocks)
        return collides && p_.n > 256 ? staged_or_shared() : Supply::in_place;
      const bool is_reread = a_is_far() && p_.n > 2 * made_.columns;
      return is_reread || (collides && width > 128) ? Supply::staged : Supply::in_place;
    }
    const bool is_near = a_usable_ && p_.a.columns_contiguous() && is_short(p_.a.column_stride);
    return is_near || reads_a_crosswise(width) ? Supply::in_place : staged_or_shared();
  }

  /// Whether an A that lies along M is read faster, a part of a line at a time, than transposed.
  [[nodiscard]] bool reads_a_crosswise(Index width) const {
    const Index most_bytes = tuning_.crosswise_a_bytes / (width < fewest_columns ? 4 : 1);
    // A chunk of its lines must spread over the sets of L1.
    return is_main_ && a_usable_ && p_.a.columns_contiguous() && p_.k > shallow_depth &&
           made_.nest == Nest::wide_blocks && p_.a.column_stride % (4 * cache_line) != 0 &&
           real(p_.m) * real(p_.k * element_) <= real(most_bytes);
  }

  /// Whether a small C has operands that come from L3 in a few long runs.
  [[nodiscard]] bool is_followed_unaided() const {
    const auto is_dense = [](const MatrixLayout& operand, Index lines) {
      return operand.rows_contiguous() ||
             (operand.columns_contiguous() &&
              std::abs(operand.column_stride) <= 2 * lines * operand.row_stride);
    };
    const Index lines = p_.m + p_.n;
    return lines <= tuning_.unaided_lines && is_dense(p_.a, p_.m) &&
           is_dense(p_.b.transposed(), p_.n) &&
           real(p_.batch) * real(p_.k) * real(lines * element_) <= real(2 * tuning_.far_bytes());
  }

  /// From further away the hardware still follows a few rows of A that one whole tile reads once.
  [[nodiscard]] bool has_a_followed_unaided() const {
    return p_.m + p_.n <= tuning_.unaided_lines && set_.has_512_bits() &&
           round_up(p_.n, set_.lanes) == set_.main_columns() && made_.a == Supply::in_place &&
           p_.a.rows_contiguous() && p_.b.rows_contiguous();
  }

  /// A narrow B leaves room for several chunks at once, so that each row is read in longer runs.
  void deepen(Index width) {
    const Index bytes_per_k = (p_.m + width) * element_;
    const bool streams_a = made_.a == Supply::in_place && p_.a.rows_contiguous();
    if (bytes_per_k * chunk_depth > caches_.l2 / 2 || (streams_a && p_.b.columns_contiguous())) {
      // A deeper block gains nothing, and A has to stream past it.
      const Index budget = std::min(caches_.l2 / 2, 256 * kibibyte);
      made_.depth = std::min(fitting(budget, width * element_, chunk_depth),
                             streams_a ? span_depth : 4 * chunk_depth);
      // The hardware follows a few long rows better than our prefetches do, unless they come from
      // memory and a wide tile reads them too slowly to keep it ahead.
      const Index run = std::min(p_.k, made_.depth);
      const bool waits = width > 2 * set_.lanes && set_.has_512_bits() &&
                         real(p_.m) * real(p_.k * element_) > real(2 * tuning_.far_bytes());
      if (streams_a && run >= 2 * chunk_depth && !waits) made_.prefetch_a = false;
      if (p_.b.columns_contiguous() && run >= 8 * chunk_depth) made_.prefetch_b = false;
      if (p_.m <= 4 * set_.main_rows) made_.rows = p_.m;
      return;
    }
    // The current block of both operands and the next one fit L2.
    made_.rows = p_.m;
    made_.depth = std::min(fitting(caches_.l2 / 4, bytes_per_k, chunk_depth), span_depth);
    // A read across its rows uses only a part of each line in each pass.
    if (tuning_.crosswise_a_in_l1 && made_.a == Supply::in_place && !p_.a.rows_contiguous() &&
        bytes_per_k * chunk_depth > caches_.l1 * 3 / 2)
      made_.depth = chunk_depth / 4;
  }

  void keep_within_budget() {
    const SegmentCuts cuts(p_);
    while (kernel_.takes_words() && made_.depth > chunk_depth &&
           cuts.most_segments(made_.depth) > most_segments) {
      made_.depth = round_up(made_.depth / 2, chunk_depth);
    }
    if (made_.a == Supply::in_place || made_.nest == Nest::stream) return;
    if (made_.a == Supply::shared && packed_bytes(p_.m, p_.k) > real(shared_budget))
      leave_a_to_workers(made_, p_, set_);
    // Even a shared A may yet be left to the workers, if they share its tiles along K.
    const Index kept = std::min(p_.k, (made_.depth_first ? span_depth : 0) + made_.depth);
    const auto most_rows = static_cast<Index>(64 * own_budget / packed_bytes(64, kept));
    if (kernel_.a != AFormat::floats || (made_.depth_first && made_.a == Supply::staged))
      made_.tile_rows = std::min(made_.tile_rows, std::max(most_rows, kernel_.height()));
  }

  /// Of some rows of A over some k, block after block.
  [[nodiscard]] double packed_bytes(Index rows, Index depth) const {
    const PackedA block(p_, set_, kernel_, rows, std::min(depth, made_.depth));
    return real(ceil_div(depth, made_.depth)) * real(block.bytes);
  }

  [[nodiscard]] bool is_short(Index stride) const {
    return std::abs(stride) <= (is_in_cache() ? 2 : 1) * narrow_stride;
  }
  /// Whether A is too large to wait in L3 for the next column of tiles.
  [[nodiscard]] bool a_is_far() const { return p_.k > tuning_.far_bytes() / 2 / a_bytes_ / p_.m; }

  [[nodiscard]] Supply staged_or_shared() const {
    // Against words, a block has too few columns to wait for a copy in memory.
    if (kernel_.a != AFormat::floats && a_is_far()) return Supply::staged;
    return p_.n > 2 * made_.columns && a_can_be_shared() ? Supply::shared : Supply::staged;
  }
};

}  // namespace

std::optional<Blocking> blocking_for(const Problem& problem, const KernelSet& set,
                                     const Tuning& tuning, const Kernel& kernel, Nest nest) {
  return Blocker(problem, set, tuning, kernel, nest).run();
}

void leave_a_to_workers(Blocking& blocking, const Problem& problem, const KernelSet& set) {
  blocking.a = Supply::staged;
  const bool keeps_block = blocking.nest == Nest::wide_blocks || blocking.nest == Nest::deep_blocks;
  if (keeps_block && !blocking.fetches_later_rows && is_staged_across_rows(problem.a))
    take_whole_lines(blocking, set);
}

bool suits_later_rows(const Problem& problem, const KernelSet& set, const Tuning& tuning) {
  const double bytes = real(problem.k) * real(problem.n * set.element());
  // A single chunk is read well in place by fewer rows, and staged well unaided from nearby.
  const bool is_deep = problem.k > chunk_depth;
  // The more rows repay the copy, the less of B need come from memory.
  const Range far_rows = tuning.later_rows_from_memory;
  const bool is_far = real(problem.batch) * real(problem.m) * bytes >
                      real(far_rows.begin) * real(tuning.far_bytes());
  const Range rows = is_deep && is_far ? far_rows : tuning.later_rows_from_l3;
  return rows.contains(problem.m) && !is_swept_behind_prefetcher(problem, set, tuning) &&
         !set.copying.empty() && problem.k > shallow_depth && problem.n >= narrow_block &&
         is_readable(problem, Role::b) && problem.b.rows_contiguous() &&
         bytes > real((is_deep ? 1 : 3) * tuning.caches.l2);
}

}  // namespace tilemul::cpu
