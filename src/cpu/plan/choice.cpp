// The choice of kernel and loop nest. Among the kernels that read words it goes by their costs.
#include "cpu/plan/choice.hpp"

#include <algorithm>
#include <limits>

#include "cpu/plan/cost.hpp"
#include "cpu/plan/streams.hpp"

namespace tilemul::cpu {
namespace {

/// Rows and columns past this never fit the cache, and checking first keeps products in range.
constexpr Index largest_extent = 65536;
/// What a shallow kernel saves for each sum, as multiply-adds of f32.
constexpr double tile_setup = 8;
/// Adding up the terms of a row of A, for a kernel that always has them.
constexpr double row_packing = 200;

/// bf16's dot instructions round in their own way, so the choice depends on the types alone, except
/// that `repeatable` spares a row or two the packing of the other operand.
bool takes_bf16_dots(const Problem& problem, const KernelSet& set, Determinism determinism) {
  const auto has = [&](Access access) {
    return KernelSet::find(set.words->kernels, access, Encoding::bf16) != nullptr;
  };
  if (problem.a.type != Type::bf16 || problem.b.type != Type::bf16 || problem.k == 0 ||
      determinism == Determinism::portable || needs_dequantizing(problem.a_scaling()) ||
      needs_dequantizing(problem.b_scaling()) || !has(Access::words))
    return false;
  return determinism != Determinism::repeatable || std::min(problem.m, problem.n) > 2 ||
         problem.b.layout != Layout::strided ||
         (problem.a.rows_contiguous() && problem.b.columns_contiguous() && has(Access::dot));
}

/// f32 sums so few integers exactly.
bool is_shallow_and_exact(const Problem& problem) {
  return problem.summation == Summation::exact && problem.k <= 24;
}

class Chooser {
 public:
  Chooser(const Problem& problem, const KernelSet& set, const Request& request)
      : p_(problem),
        set_(set),
        tuning_(request.tuning),
        workers_(request.workers),
        is_repeatable_(request.determinism == Determinism::repeatable),
        takes_dots_(takes_bf16_dots(problem, set, request.determinism)),
        needs_words_(takes_dots_ || (problem.summation != Summation::floats && problem.k > 0)) {}

  [[nodiscard]] bool accepts(const Kernel& kernel) const {
    if (kernel.takes_words()) return accepts_words(kernel);
    if (kernel.access == Access::dot && kernel.a != AFormat::floats) return accepts_runs(kernel);
    if (kernel.access == Access::quads) return can_be_shallow(p_, kernel);
    if (kernel.a == AFormat::bf16) {
      return takes_dots_ &&
             (kernel.access == Access::rows ? p_.b.rows_contiguous() : p_.b.columns_contiguous());
    }
    if (needs_words_) return &kernel == &set_.main() && is_shallow_and_exact(p_);
    if (&kernel == &set_.main()) return true;
    const Kernel* const direct = p_.k > 0 ? kernel_in_place(p_, set_) : nullptr;
    if (direct == nullptr || direct->access != Access::columns) return &kernel == direct;
    return kernel.b == direct->b && traits_of(kernel.access).runs_along_k &&
           (kernel.access != Access::dot || is_repeatable_);
  }

  [[nodiscard]] std::optional<Blocking> one_block() const {
    const Index m = p_.m;
    const Index n = p_.n;
    if ((needs_words_ && !suits_floats()) || m > largest_extent || n > largest_extent ||
        p_.k > chunk_depth || is_tall_and_narrow())
      return std::nullopt;
    const Kernel* kernel = &set_.main();
    // With one pass over B, decoding it in the kernel beats a trip through a buffer.
    if (const Kernel* direct = p_.k > 0 ? kernel_in_place(p_, set_) : nullptr) {
      if (direct->access == Access::columns && suits_separate_dots()) {
        if (const Kernel* dots = set_.find(Access::dot, direct->b)) direct = dots;
      }
      const bool is_plain = is_readable(p_, Role::b) && p_.b.rows_contiguous() &&
                            (direct->access != Access::dot || m > 1);
      if (!is_plain && !is_better_staged(*direct) &&
          (direct->access == Access::dot ||
           m <= direct->height(vectors_for(*direct, set_, m, is_in_panels(p_.b)))))
        kernel = direct;
    }
    return blocked(*kernel, Nest::one_block);
  }

  [[nodiscard]] Blocking best() const {
    std::optional<Blocking> found;
    if (const Kernel* runs = kernel_of_runs()) {
      found = blocked(*runs, Nest::stream);
    } else if (const Kernel* unpacked = kernel_of_unpacked_bf16()) {
      found = blocked(*unpacked, Nest::stream);
    } else if (const Kernel* kernel = cheapest_for_words()) {
      found = blocked(*kernel, nest_for_words(*kernel));
    } else if (suits_later_rows(p_, set_, tuning_)) {
      found = blocked(set_.main(), Nest::wide_blocks);
    } else if (copies_on_the_way()) {
      found = blocked(set_.main(), Nest::deep_blocks);
    } else if (const Kernel* streaming = kernel_to_stream()) {
      found = blocked(*streaming, Nest::stream);
    }
    if (!found && tuning_.floats_in_deep_blocks && is_large()) found = large_blocks();
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): wide blocks take any floats
    return found ? *found : *blocked(set_.main(), Nest::wide_blocks);
  }

  [[nodiscard]] std::optional<Blocking> blocked(const Kernel& kernel, Nest nest) const {
    return blocking_for(p_, set_, tuning_, kernel, nest);
  }

 private:
  /// That is faster with the operands exchanged, unless B stays in registers and both A and C would
  /// have to be transposed.
  [[nodiscard]] bool is_tall_and_narrow() const {
    const bool is_resident = p_.k <= std::ssize(set_.main().resident) && p_.n > 2 &&
                             is_readable(p_, Role::a) && p_.a.rows_contiguous() &&
                             p_.c.rows_contiguous();
    return 2 * p_.n <= set_.lanes && p_.m * (p_.k + set_.lanes) > planning_cycles && !is_resident;
  }

  /// A few k of many columns are transposed faster into a buffer than in the kernel.
  [[nodiscard]] bool is_better_staged(const Kernel& kernel) const {
    if (kernel.access != Access::columns || p_.n <= set_.lanes) return false;
    if (p_.m > max_tile_rows) return p_.k < chunk_depth / 4;
    if (p_.m == 1) return p_.n >= 64 && p_.k <= 4;
    return p_.k < (p_.n >= 64 ? 32 : 8);
  }

  /// Whether packing such integers would take longer than multiplying them as floats.
  [[nodiscard]] bool suits_floats() const {
    if (!is_shallow_and_exact(p_) || kernel_of_runs() != nullptr) return false;
    if (const Kernel* words = cheapest_for_words(); words != nullptr && can_be_shallow(p_, *words))
      return false;
    // A dot instruction makes up for that sooner, and a few rows do not pay for decoding a wide B.
    const Index most_outputs = set_.words->base != nullptr ? 2048 : 16384;
    return real(p_.m) * real(p_.n) <= real(most_outputs) && (p_.m >= max_tile_rows || p_.n <= 256);
  }

  [[nodiscard]] bool accepts_words(const Kernel& kernel) const {
    if (kernel.b_type() != p_.b.type || p_.k == 0) return false;
    // One that is only shallow has no packer of A either.
    if (kernel.micro == nullptr &&
        (traits_of(kernel.a).type != p_.a.type || !can_be_shallow(p_, kernel)))
      return false;
    if (kernel.a == AFormat::bf16) return takes_dots_;
    const SegmentCuts cuts(p_);
    if (kernel.a == AFormat::floats) {
      return !needs_words_ && kernel.is_scaled == needs_dequantizing(p_.b_scaling()) &&
             !cuts.is_ragged(step_depth) && (kernel.reads_tail || p_.k % step_depth == 0);
    }
    // A column's sum would take in the codes of the neighbouring segment.
    const bool sums_too_much = traits_of(kernel.a).bytes == 1 && cuts.is_ragged(kernel.step) &&
                               has_column_terms(p_, kernel);
    return needs_words_ && kernel.is_scaled == (p_.summation == Summation::scaled_blocks) &&
           !sums_too_much;
  }

  /// Those kernels take codes as they are, with no terms.
  [[nodiscard]] bool accepts_runs(const Kernel& kernel) const {
    if (kernel.b_type() != p_.b.type || traits_of(kernel.a).type != p_.a.type || p_.k == 0 ||
        !p_.b.columns_contiguous() || p_.a_scaling().zero_point || p_.b_scaling().zero_point)
      return false;
    if (kernel.a != AFormat::bf16) return p_.summation == Summation::exact;
    return is_repeatable_ && takes_dots_;
  }

  /// Null unless that is faster than packing B. Each row costs each column a sum of its lanes.
  [[nodiscard]] const Kernel* kernel_of_runs() const {
    if (!needs_words_) return nullptr;
    const Index bytes = p_.k * size_of(p_.b.type);
    // Without a dot instruction, each pass widens B again.
    const Index bytes_per_row = set_.words->base != nullptr ? 64 : 128;
    const Index most_rows =
        p_.n < panel_width ? 2 + (bytes / 32) : (bytes / bytes_per_row) + Index{bytes >= 32};
    const bool is_short = p_.m == 1 && most_rows == 0 && bytes >= 8;
    // Words of a narrow B are slow to pack, and leave a tile too few sums.
    const Index limit = p_.n < 2 * panel_width ? 16 : 6 + (2 * Index{set_.words->base != nullptr});
    if (p_.m > std::min(most_rows, limit) && !is_short) return nullptr;
    const Kernel* found = nullptr;
    set_.for_each_kernel([&](const Kernel& kernel) {
      if (found == nullptr && kernel.access == Access::dot && accepts(kernel)) found = &kernel;
    });
    return found != nullptr && is_short && !can_be_shallow(p_, *found) ? nullptr : found;
  }

  /// Null unless that is faster than packing B. Each pass zips or transposes it again.
  [[nodiscard]] const Kernel* kernel_of_unpacked_bf16() const {
    if (!takes_dots_) return nullptr;
    const bool zips = !p_.b.columns_contiguous() || (p_.b.rows_contiguous() && p_.k < 32);
    const Kernel* const kernel =
        KernelSet::find(set_.words->kernels, zips ? Access::rows : Access::columns, Encoding::bf16);
    if (kernel == nullptr || !accepts(*kernel)) return nullptr;
    // It transposes whole cache lines, however few the k.
    if (!zips) return p_.m <= kernel->height() && (p_.k > 24 || p_.n <= 64) ? kernel : nullptr;
    // Between one vector and a whole tile, it has no tile with enough sums for a second pass.
    const bool is_ragged = p_.n > set_.lanes && p_.n < kernel->vectors * set_.lanes;
    return p_.m <= (is_ragged ? 1 : 2) * kernel->height() ? kernel : nullptr;
  }

  [[nodiscard]] const Kernel* cheapest_for_words() const {
    if (!takes_dots_ && !is_narrow(p_.b.type)) return nullptr;
    const Kernel* cheapest = nullptr;
    double least = std::numeric_limits<double>::infinity();
    set_.for_each_kernel([&](const Kernel& kernel) {
      if (!kernel.takes_words() || !accepts_words(kernel)) return;
      const KernelCosts costs(p_, kernel);
      const double setup = kernel.unit == nullptr ? tile_setup / real(p_.k) : 0;
      const double packing = kernel.always_has_terms ? row_packing / real(p_.k) / real(p_.n) : 0;
      const double multiply =
          can_be_shallow(p_, kernel) ? shallow_cost(p_, kernel) : costs.multiply + setup + packing;
      if (const double cost = (real(p_.m) * multiply) + costs.b; cost < least) {
        least = cost;
        cheapest = &kernel;
      }
    });
    return cheapest;
  }

  [[nodiscard]] Nest nest_for_words(const Kernel& kernel) const {
    // Rows of B are best read in long runs, unless many rows of A pay for the wait.
    const bool follows_k = p_.b.layout == Layout::column_panels || runs_down_columns(p_.b);
    if (!kernel.widens()) {
      if (p_.m <= tuning_.streamed_passes * kernel.height()) return Nest::stream;
      return follows_k || p_.m > 128 ? Nest::deep_blocks : Nest::wide_blocks;
    }
    if (kernel.a == AFormat::floats)
      return p_.m <= tuning_.float_rows_in_l1 ? Nest::chunks_in_l1 : Nest::wide_blocks;
    // Scaled sums leave the registers at the end of each chunk anyway.
    if (kernel.is_scaled) return tuning_.scaled_in_l1 ? Nest::chunks_in_l1 : Nest::wide_blocks;
    return follows_k ? Nest::deep_blocks : Nest::wide_blocks;
  }

  /// Null if there are so many passes over B that decoding it once into a buffer is cheaper.
  [[nodiscard]] const Kernel* kernel_to_stream() const {
    if (p_.k == 0 || p_.m > most_streamed_rows(p_, set_, tuning_)) return nullptr;
    const Kernel* const direct = kernel_in_place(p_, set_);
    if (direct == nullptr || direct->access != Access::columns) return direct;
    if (const Kernel* dots = kernel_of_dots(direct->b)) return dots;
    // With a broadcast for each FMA, more rows than that gain only where memory is the limit.
    const bool too_many =
        p_.m > direct->height(1) || (p_.m > 6 && p_.n > 2 * set_.lanes && !b_is_far(p_, tuning_) &&
                                     !barely_starts_a_second_vector());
    return too_many || is_better_staged(*direct) ? nullptr : direct;
  }

  [[nodiscard]] bool suits_separate_dots() const {
    return is_repeatable_ && p_.k >= least_dotted_depth(p_, set_) &&
           (p_.m <= most_dotted_rows() || p_.n < set_.lanes ||
            (barely_starts_a_second_vector() && most_dotted_rows() > 4));
  }

  /// With the operands exchanged, most of that vector's lanes would be idle.
  [[nodiscard]] bool barely_starts_a_second_vector() const {
    return !set_.has_512_bits() && p_.m > set_.lanes && 2 * p_.m < 3 * set_.lanes &&
           p_.k >= chunk_depth / 2;
  }

  /// With more rows, transposing costs no more than adding up the lanes does.
  [[nodiscard]] Index most_dotted_rows() const {
    if (!set_.has_512_bits()) {
      // Four rows take two columns at a time, which keeps too few lines on their way from memory.
      const Index from_memory = size_of(p_.b.type) >= word_bytes ? 3 : 4;
      const Index from_cache = p_.k < 128 ? 4 : max_tile_rows;
      return std::min(tuning_.dotted_rows_in_256_bits,
                      b_is_far(p_, tuning_) ? from_memory : from_cache);
    }
    const bool is_decoded_briefly = p_.k < 64 && p_.b.type != Type::f32;
    return is_decoded_briefly || aliases(p_.b.column_stride) ? 4 : tuning_.dotted_rows;
  }

  /// A kernel that computes separate dot products, where that beats transposing B.
  [[nodiscard]] const Kernel* kernel_of_dots(Encoding encoding) const {
    if (suits_separate_dots()) return set_.find(Access::dot, encoding);
    const Index lanes_filled = std::min(ceil_div(p_.k, chunk_depth), set_.lanes);
    // That kernel transposes A too, for every three columns.
    const Index transposed = p_.m * (p_.n + ceil_div(p_.n, 3));
    return p_.n < set_.lanes && p_.k > 2 * chunk_depth && transposed <= lanes_filled
               ? set_.find(Access::chunks, encoding)
               : nullptr;
  }

  /// Whether rows of B that come from beyond L2 are best copied in deep blocks. Where those are
  /// prefetched, the first tile that uses them does it.
  [[nodiscard]] bool copies_on_the_way() const {
    return p_.m > tuning_.rows_for_copying && !is_swept_unaided(p_, set_, tuning_) && p_.m <= 256 &&
           p_.k > chunk_depth / 4 && p_.b.rows_contiguous() &&
           p_.n >= std::max(2 * set_.main_columns(), tuning_.columns_for_copying) &&
           kernel_in_place(p_, set_) != nullptr &&
           real(p_.k) * real(p_.n * size_of(p_.b.type)) > real(tuning_.caches.l2) &&
           (!b_is_far(p_, tuning_) || (tuning_.copies_from_memory && set_.has_512_bits()));
  }

  [[nodiscard]] bool is_large() const {
    const Index fewest_rows = is_in_panels(p_.b) ? 8 * set_.main_rows : 256;
    const bool is_wide = p_.n >= 8 * set_.main_columns() ||
                         (p_.k <= tuning_.narrow_deep_depth && p_.n > tuning_.unaided_columns &&
                          p_.a.rows_contiguous() && is_readable(p_, Role::a));
    return p_.k > chunk_depth && p_.m > fewest_rows && is_wide && p_.k <= span_depth;
  }

  /// Deep blocks read a tile's A again for every few columns, so that must wait in L3. Empty if
  /// tiles would then be so short that staging B for each costs more than is gained.
  [[nodiscard]] std::optional<Blocking> large_blocks() const {
    const Index rows_in_l3 = 2 * tuning_.far_bytes() / (p_.k * set_.element());
    if (p_.m <= rows_in_l3) return blocked(set_.main(), Nest::deep_blocks);
    const Index tile_rows = rows_in_l3 / workers_;
    if (!tuning_.cuts_a_to_fit_l3 || !set_.has_512_bits() || tile_rows < 512 ||
        !p_.a.rows_contiguous() || !is_readable(p_, Role::a))
      return std::nullopt;
    std::optional<Blocking> deep = blocked(set_.main(), Nest::deep_blocks);
    if (deep) deep->tile_rows = std::min(deep->tile_rows, tile_rows);
    return deep;
  }

  const Problem& p_;
  const KernelSet& set_;
  const Tuning& tuning_;
  int workers_;
  bool is_repeatable_;
  bool takes_dots_;
  /// Whether only a kernel that reads words gives the right bits.
  bool needs_words_;
};

/// Whether a tiny product may have a resident or an interleaving kernel, which the half width
/// lacks.
bool suits_a_whole_vector(const Problem& problem, const KernelSet& set) {
  const Tensor& a = problem.a;
  const Tensor& b = problem.b;
  if (std::max(problem.m, problem.n) > set.lanes || set.main().resident.empty()) return false;
  if (problem.k <= std::ssize(set.main().resident))
    return b.rows_contiguous() || a.columns_contiguous();
  return problem.k <= chunk_depth / 2 && problem.batch == 1 && is_readable(problem, Role::a) &&
         is_readable(problem, Role::b) && std::min(problem.m, problem.n) > 1 &&
         (runs_down_columns(problem.c) ? a.rows_contiguous() && b.rows_contiguous()
                                       : a.columns_contiguous() && b.columns_contiguous());
}

/// For a few lines against many that run along K. Where those are transposed in registers, a lone
/// line has enough chains in two vectors of half the width, and sixteen lines in one set of L1
/// would be more than it has ways.
bool gains_from_full_width(const Problem& problem, const KernelSet& set, const Request& request) {
  const bool has_few_rows = problem.m <= problem.n;
  const MatrixLayout many = has_few_rows ? MatrixLayout(problem.b) : problem.a.transposed();
  const Index few = std::min(problem.m, problem.n);
  const Encoding encoding = encoding_of(many.type, problem.precision);
  const Kernel* const kernel = set.find(Access::columns, encoding);
  if (kernel == nullptr) return false;
  const Index lines = std::max(problem.m, problem.n);
  const bool takes_dots = request.determinism == Determinism::repeatable &&
                          many.columns_contiguous() &&
                          few <= std::max(kernel->height(1), request.tuning.dotted_rows) &&
                          problem.k >= least_dotted_depth(problem, set);
  if (takes_dots && set.find(Access::dot, encoding) != nullptr) return true;
  if (takes_dots && few <= 2) return false;
  // With more, it is staged. If that is to be done either way round, it may as well be transposed.
  if (few > kernel->height(1)) {
    return (many.type != problem.accumulator || request.tuning.prefers_full_width) &&
           lines > set.half->lanes;
  }
  if (request.tuning.always_transposes_wide && lines > set.lanes) return true;
  return few > 1 && lines > set.half->lanes && !aliases(many.column_stride);
}

}  // namespace

Index least_dotted_depth(const Problem& problem, const KernelSet& set) {
  const auto [few, many] = std::minmax(problem.m, problem.n);
  if (!set.has_512_bits() || set.accumulator != Type::f32)
    return std::min<Index>(2 * few, 8) * std::min<Index>(set.lanes, 8);
  // The sets of 512 bits have a kernel for short ones of any number of rows.
  const Index depth = few > max_tile_rows ? 80 : std::min<Index>(8 * few, 48);
  if (many <= set.lanes || depth <= set.lanes) return depth;
  // Transposing is the slower, the more of its lanes are idle.
  const double filled = real(many) / real(ceil_div(many, set.lanes)) / real(set.lanes);
  return std::max(static_cast<Index>(real(depth) * filled * filled), set.lanes);
}

bool can_sum_as_floats(const Problem& problem, const Request& request) {
  if (problem.summation != Summation::floats) return is_shallow_and_exact(problem);
  return !takes_bf16_dots(problem, request.isa->kernels(problem.accumulator), request.determinism);
}

// The half width is faster for a tiny output, and often for a few rows or columns against an
// operand that has to be transposed in registers. The bits of the fixed order are the same.
const KernelSet& set_for(const Problem& problem, const Request& request) {
  const KernelSet& set = request.isa->kernels(problem.accumulator);
  if (set.half == nullptr || std::min(problem.m, problem.n) > max_tile_rows ||
      !is_wide_float(problem.a.type) || !is_wide_float(problem.b.type) ||
      takes_bf16_dots(problem, set, request.determinism))
    return set;
  if (request.tuning.prefers_full_width && suits_a_whole_vector(problem, set)) return set;
  const Index row_of_c = runs_down_columns(problem.c) ? problem.m : problem.n;
  const Index longest =
      problem.k <= 32 && row_of_c <= set.half->lanes && !request.tuning.prefers_full_width ? 3 : 1;
  const bool tiny = std::max(problem.m, problem.n) <= longest * set.half->lanes;
  const bool transposes =
      problem.k > 1 && ((problem.m <= max_tile_rows && problem.b.columns_contiguous()) ||
                        (problem.n <= max_tile_rows && problem.a.rows_contiguous()));
  const bool is_full = transposes ? gains_from_full_width(problem, set, request) : !tiny;
  return is_full ? set : *set.half;
}

std::optional<Blocking> choose_one_block(const Problem& problem, const KernelSet& set,
                                         const Request& request) {
  return Chooser(problem, set, request).one_block();
}

Blocking choose_blocking(const Problem& problem, const KernelSet& set, const Request& request) {
  return Chooser(problem, set, request).best();
}

[[gnu::cold]] std::vector<Choice> choices_for(Problem problem, const Request& request) {
  std::vector<Choice> choices;
  const KernelSet& set = set_for(problem, request);
  for (const bool exchanged : {false, true}) {
    const Chooser chooser(problem, set, request);
    set.for_each_kernel([&](const Kernel& kernel) {
      if (problem.empty() || !chooser.accepts(kernel)) return;
      for (std::size_t nest = 0; nest < nest_names.size(); ++nest) {
        if (chooser.blocked(kernel, static_cast<Nest>(nest)))
          choices.push_back({exchanged, &kernel, static_cast<Nest>(nest)});
      }
    });
    problem.transpose();
  }
  return choices;
}

}  // namespace tilemul::cpu
