// The reader of integers: each segment's sum is exact, and is then compensated and scaled.
#pragma once

#include "cpu/kernels/readers/words.hpp"
#include "cpu/kernels/steps/compensation.hpp"

namespace tilemul::cpu {

template <class Simd, int Height, int Vectors, class Step, class Parts, bool Scaled, bool Tails,
          bool Regular = false>
class IntegerReader {
 public:
  using Vector = typename Simd::Vector;
  using Words = WordReader<Simd, Height, Vectors, Step, Parts, Tails>;
  /// Whether the chains fit in registers beside the sums and their operands.
  static constexpr bool holds_chains =
      (2 * Height * Vectors) + std::min(Height, Vectors) + 4 <= Simd::registers;
  static constexpr ReaderTraits reads{
      .chain_depth = Scaled ? chunk_depth : span_depth,
      .prefetch_period = Scaled || Step::burst == 32 ? 32 : 64,
      .reads_words = true,
      .is_exact = !Scaled,
      .is_called = !Regular,
      .fetches_sums = !(Scaled && Regular),
      .shares_fetching = Words::shares_fetching && !Parts::is_stored};
  /// A reader for `Segments::are_regular`, which keeps its sums in registers as far as C; or void.
  using Quick =
      std::conditional_t<Step::burst == 0 && Parts::is_stored &&
                             (Scaled ? Step::words == 2 && holds_chains && Height * Vectors >= 8
                                     : Vectors == Simd::main_vectors),
                         IntegerReader<Simd, Height, Vectors, Step, Parts, Scaled, Tails, true>,
                         void>;

  /// Only the main tile is worth the code.
  static constexpr bool takes_short_sums = Step::is_crossed && !Scaled && Height == 4;

  [[gnu::always_inline]] explicit IntegerReader(const TileStart& at)
      : words_(at),
        terms_(*at.inputs->segments, at.segment, words_.rows(), at.column),
        padding_(Tails && at.walk.a_padded ? step_depth - 1 : 0) {}

  [[gnu::always_inline]] Index take_chain(Vector (&tile)[Height][Vectors], Prefetcher* prefetcher) {
    const Segment* const first = &terms_.segment();
    if constexpr (Scaled) add_scaled(tile, prefetcher);
    if constexpr (!Scaled) add_exactly(tile, prefetcher);
    return &terms_.segment() - first;
  }

 private:
  using Sums = typename Words::Sums;
  using Bits = typename Simd::Bits;
  /// Whether a burst is short enough to be unrolled whole. Few CPUs have 512 bits and no dot
  /// instruction, so there only the usual, scaled sums are worth that code.
  static constexpr bool has_short_bursts =
      Step::burst != 0 && Step::burst <= reads.prefetch_period && (Scaled || Simd::lanes < 16);

  [[gnu::always_inline]] void add_exactly(Vector (&tile)[Height][Vectors], Prefetcher* prefetcher) {
    Sums sums = {};
    do {
      if (!Regular && terms_.segment().skipped != 0) words_.repeat_step_of_b();
      // Sums start from their compensation, which saves adding it.
      terms_.template compensate<Step::is_crossed>(sums);
      add_segment(sums, prefetcher);
    } while (!Regular && terms_.next());
    for_each_sum<Height, Vectors>([&](int r, int v) { tile[r][v] = Vector(sums[r][v]); });
  }

  [[gnu::always_inline]] void add_scaled(Vector (&tile)[Height][Vectors], Prefetcher* prefetcher) {
    Vector held[Height][Vectors];
    const auto chains = [&] { return holds_chains ? &held[0] : opaque(&tile[0]); };
    if (Regular && prefetcher != nullptr) prefetcher->take_turn(chunk_depth / regular_depth);
    if (!Regular) words_.seek(terms_.segment());
    for_each_sum<Height, Vectors>([to = chains()](int r, int v) { to[r][v] = Vector{}; });
    do {
      if (!Regular && terms_.segment().skipped != 0) [[unlikely]]
        words_.repeat_step_of_b();
      Sums sums;
      if (has_short_bursts && terms_.segment().depth == Step::burst) [[likely]] {
        take_burst(sums, Step::burst, prefetcher);
        terms_.add_start(sums);
      } else {
        for_each_sum<Height, Vectors>([&](int r, int v) { sums[r][v] = terms_.start(r); });
        add_segment(sums, prefetcher);
      }
      terms_.follow(words_.rows());
      terms_.template scale_into<Step::is_crossed, Step::words == 2>(chains(), sums);
    } while (terms_.next());
    if constexpr (holds_chains)
      for_each_sum<Height, Vectors>([&](int r, int v) { tile[r][v] = held[r][v]; });
  }

  [[gnu::always_inline]] void add_segment(Sums& sums, Prefetcher* prefetcher) {
    if constexpr (Regular && Scaled) {
      words_.template take_steps<regular_depth / step_depth, false, false>(sums);
      return;
    }
    if constexpr (Regular && Step::is_crossed) {
      const bool halves = terms_.ends_halfway();
      multiply(sums, terms_.segment().depth - (halves ? step_depth / 2 : 0), prefetcher);
      if (halves) words_.take_half_step(sums);
      return;
    }
    if constexpr (Step::burst == 0) {
      multiply(sums, (terms_.segment().depth + padding_) & ~padding_, prefetcher);
      return;
    }
    // A burst takes all the registers, so the sums wait in memory.
    Bits in_memory[Height][Vectors];
    for_each_sum<Height, Vectors>([&](int r, int v) { in_memory[r][v] = sums[r][v]; });
    for (Index left = terms_.segment().depth; left > 0; left -= Step::burst) {
      take_burst(sums, std::min(left, Step::burst), prefetcher);
      for_each_sum<Height, Vectors>(
          [&, totals = opaque(&in_memory[0])](int r, int v) { totals[r][v] += sums[r][v]; });
    }
    for_each_sum<Height, Vectors>([&](int r, int v) { sums[r][v] = in_memory[r][v]; });
  }

  [[gnu::always_inline]] void multiply(Sums& sums, Index depth, Prefetcher* prefetcher) {
    in_turns(depth, prefetcher, [&](Index turn) __attribute__((always_inline)) {
      words_.multiply(sums, turn);
      return turn;
    });
  }

  [[gnu::always_inline]] void take_burst(Sums& sums, Index depth, Prefetcher* prefetcher) {
    if (has_short_bursts && depth == Step::burst) [[likely]] {
      if (prefetcher != nullptr) prefetcher->take_turn();
      words_.template take_steps<has_short_bursts ? Step::burst / step_depth : 1, true>(sums);
    } else {
      for_each_sum<std::extent_v<Sums>, Vectors>([&](int r, int v) { sums[r][v] = Bits{}; });
      multiply(sums, depth, has_short_bursts ? nullptr : prefetcher);
    }
    if constexpr (Step::burst != 0) Step::template settle<Height, Vectors>(sums);
  }

  Words words_;
  Compensation<Simd, Height, Vectors, Regular && Scaled> terms_;
  /// Packed A is taken in whole steps, since its k may be in another order.
  Index padding_;
};

}  // namespace tilemul::cpu
