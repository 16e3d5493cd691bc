// The readers of packed words: for a dot step, and for floats against a narrow B.
#pragma once

#include "cpu/kernels/codecs/narrow_decoders.hpp"
#include "cpu/kernels/readers/reader.hpp"

namespace tilemul::cpu {

/// A tile's place in the rows of A and in the panels of B, whose elements have these many bits.
template <class Simd, int Height, int Vectors, Index ABits, Index BBits>
class WordCursor {
 public:
  static constexpr bool shares_fetching =
      Vectors == panel_vectors<Simd> && Vectors == Simd::main_vectors && Height > 1 && ABits < 32;

  [[gnu::always_inline]] explicit WordCursor(const TileStart& at)
      : a_(at.a, at.walk.a_row_stride, word_bytes),
        b_(at.b, at.walk.b_panel_stride, 0),
        first_a_(at.a),
        first_b_(at.b),
        fetches_((Height <= 2 || panels == 1 || !at.walk.is_prefetched) &&
                 (Height > 4 || at.walk.fetches_words)),
        halving_(shares_fetching && at.walk.b_ahead != 0 ? 1 : 0) {
    if (halving_ != 0) lead_ = (std::bit_cast<std::intptr_t>(at.b) >> 1) + at.half_ahead(BBits);
  }

  [[gnu::always_inline]] void seek(const Segment& segment) {
    a_.at = first_a_ + (Index{segment.first_in_a} * (ABits / 8));
    b_.at = first_b_ + (Index{segment.first} * (panel_width * BBits / 8));
  }

  /// For a segment that starts within the step in which the last one ended.
  [[gnu::always_inline]] void repeat_step_of_b() { b_.at -= panel_width * BBits; }

  template <Index Depth, bool Streams = true>
  [[gnu::always_inline]] void advance() {
    // Few rows pass over a few panels as they come, and memory must be asked for them early.
    if (Streams && panels <= 4 && fetches_) {
      const std::intptr_t ahead = opaque((std::bit_cast<std::intptr_t>(b_.at) >> halving_) + lead_);
      constexpr int lines = std::max<int>(Depth * panel_width * BBits / 8 / cache_line, 1);
      TILEMUL_EACH (line, std::min(panels, 4) * lines)
        prefetch<(fetches_near ? Into::l1 : Into::l2)>(
            ahead, b_.row_offsets[line / lines] + (line % lines * cache_line));
    }
    a_.advance(Depth * ABits / 8);
    b_.advance(Depth * panel_width * BBits / 8);
  }

  [[nodiscard]] const Broadcasts<Simd, Height>& rows() const { return a_; }
  [[nodiscard, gnu::always_inline]] const std::byte* row(int r) const {
    return a_.at + a_.row_offsets[r];
  }

  /// The words of vector `v`.
  [[nodiscard, gnu::always_inline]] const std::byte* words(int v) const {
    const int panel = v / per_panel;
    const Index offset = panels <= 4 ? b_.row_offsets[panel] : panel * b_.row_offsets[1];
    return b_.at + offset + (v % per_panel * Simd::lanes * word_bytes);
  }

 private:
  static constexpr int per_panel = panel_vectors<Simd>;
  static constexpr int panels = Vectors / per_panel;
  /// With so many rows, too few loads are on their way to hide even the wait for L2.
  static constexpr bool fetches_near = panels == 2 && Height > 4 && ABits <= 16;

  Broadcasts<Simd, Height> a_;
  Broadcasts<Simd, std::clamp(panels, 1, 4)> b_;
  const std::byte* first_a_;
  const std::byte* first_b_;
  bool fetches_;
  int halving_;
  Index lead_ =
      (panels <= (Height <= 2 ? 1 : 2) ? 3 - int{fetches_near} : 1 + int{BBits == 4}) * kibibyte;
};

/// Feeds a dot step with the words of A and the `Parts` of B. With `Tails`, A may end within a
/// step.
template <class Simd, int Height, int Vectors, class Step, class Parts, bool Tails>
class WordReader : public WordCursor<Simd, Height, Vectors, 4 * Step::words, Parts::bits> {
 public:
  using Bits = typename Simd::Bits;
  using Sums = typename Step::Sum[round_up(Height, Step::row_unit)][Vectors];
  static constexpr ReaderTraits reads{.prefetch_period = 64, .reads_words = true};
  /// Whether B may come straight from memory, as it does for a few rows.
  static constexpr bool streams =
      !Step::is_crossed &&
      (Height <= 2 || !Parts::is_stored || Vectors == (Height <= 4 ? 4 : 2) * panel_vectors<Simd>);

  [[gnu::always_inline]] explicit WordReader(const TileStart& at) : WordReader::WordCursor(at) {}

  [[gnu::always_inline]] void multiply(Sums& sums, Index depth) {
    [[maybe_unused]] const auto pin = [&](int r, int v) { sums[r][v] = pinned<Simd>(sums[r][v]); };
    if constexpr (Tails) for_each_sum<Height, Vectors>(pin);
    for (; depth >= (Tails ? step_depth : 1); depth -= step_depth) take_steps<1, false>(sums);
    if constexpr (Tails) {
      for_each_sum<Height, Vectors>(pin);
      for (; depth > 0; depth -= word_depth)
        take_word(sums, std::max<Index>(word_depth - depth, 0));
    }
  }

  /// If they are the `First` of a burst, they overwrite the sums.
  template <int Count, bool First, bool Streams = streams>
  [[gnu::always_inline]] void take_steps(Sums& sums) {
    Step::template take_in<Height, Vectors, First>(sums, Operands{*this, 0});
    TILEMUL_UNROLL
    for (int step = 1; step < Count; ++step)
      Step::template take_in<Height, Vectors, false>(sums, Operands{*this, step});
    this->template advance<Count * step_depth, Streams>();
  }

  /// The last that a tile takes.
  [[gnu::always_inline]] void take_half_step(Sums& sums) const {
    Step::template take_in<Height, Vectors, false, Step::words / 2>(sums, Operands{*this, 0});
  }

 private:
  static constexpr Index word_depth = step_depth / Step::words;

  struct Operands {
    const WordReader& reader;
    int step;

    [[nodiscard, gnu::always_inline]] const std::byte* row(int r) const {
      return reader.row(r) + (step * Step::words * word_bytes);
    }
    [[nodiscard, gnu::always_inline]] Bits a(int r, int word) const {
      return Bits(Simd::broadcast(row(r) + (word * word_bytes)));
    }
    [[nodiscard, gnu::always_inline]] Bits b(int v, int part) const {
      return shared_by<Simd, Height>(
          Parts::get(reader.words(v) + (step * panel_width * Parts::bits), part, Height));
    }
  };

  /// A word that lacks some k is read from further back, so that nothing past A's row is.
  [[gnu::always_inline]] void take_word(Sums& sums, Index lacking) {
    const Index back = lacking * word_bytes / word_depth;
    outer_product<Height, Vectors>(
        [&](int r) {
          return Bits(Simd::broadcast(this->row(r) - back)) >> (8 * static_cast<int>(back));
        },
        [&](int v) { return shared_by<Simd, Height>(Parts::get(this->words(v), 0)); },
        [&](int r, int v, Bits a, Bits b) { sums[r][v] = Step::add(sums[r][v], a, b, false); });
    this->template advance<word_depth, false>();
  }
};

/// The f32 values of one segment of some vectors of a narrow B.
template <class Simd, Type Of, int Vectors, bool Scaled>
class NarrowValues {
 public:
  using Vector = typename Simd::Vector;

  [[gnu::always_inline]] NarrowValues(const Segments& segments, const Segment& segment,
                                      Index column) {
    TILEMUL_EACH (v, Scaled ? Vectors : 0) {
      const Index at = (column + (v * Simd::lanes)) * word_bytes;
      scales_[v] = Simd::load(segments.scales.at(segment.b_group, at).data);
      if constexpr (traits(Of).is_integer())
        zero_points_[v] = Simd::load(segments.zero_points.at(segment.b_group, at).data);
    }
  }

  /// Calls `visit(k, v, values)` for the step at `words(v)`, in order of k within each vector.
  template <class Words, class Visit>
  [[gnu::always_inline]] void step(const Words& words, const Visit& visit) const {
    constexpr int word_depth = traits(Of).interleave;
    for_each_sum<step_depth / word_depth, Vectors>([&](int word, int v) {
      Vector codes[word_depth];
      decode_words<Simd, Of>(words(v) + (word * word_row_bytes), codes);
      TILEMUL_EACH (k, word_depth) {
        if (Scaled && traits(Of).is_integer()) codes[k] -= zero_points_[v];
        visit((word * word_depth) + k, v, Scaled ? codes[k] * scales_[v] : codes[k]);
      }
    });
  }

 private:
  Vector scales_[Vectors] = {};
  Vector zero_points_[Vectors] = {};
};

/// For a row or two of floats, and whole steps: a narrow B is decoded and scaled in registers.
template <class Simd, int Height, int Vectors, Type Of, bool Scaled>
class NarrowReader {
 public:
  using Vector = typename Simd::Vector;
  static constexpr ReaderTraits reads{
      .prefetch_period = 32, .reads_words = true, .is_called = true};

  [[gnu::always_inline]] explicit NarrowReader(const TileStart& at)
      : cursor_(at),
        segments_(at.inputs->segments),
        segment_(segments_->list.data() + at.segment),
        column_(at.column) {
    cursor_.seek(*segment_);
  }

  [[gnu::always_inline]] Index take_chain(Vector (&tile)[Height][Vectors], Prefetcher* prefetcher) {
    const Segment* const first = segment_;
    Vector sums[Height][Vectors];
    for_each_sum<Height, Vectors>([&](int r, int v) { sums[r][v] = Vector{}; });
    do {
      const NarrowValues<Simd, Of, Vectors, Scaled> b(*segments_, *segment_, column_);
      in_turns(segment_->depth, prefetcher, [&](Index turn) {
        for (Index left = turn; left > 0; left -= step_depth) {
          b.step([&](int v) { return cursor_.words(v); },
                 [&](int k, int v, Vector values) {
                   TILEMUL_EACH (r, Height) {
                     const Vector a = Simd::broadcast(cursor_.row(r) + (k * word_bytes));
                     sums[r][v] = Simd::fma(a, values, sums[r][v]);
                   }
                 });
          cursor_.template advance<step_depth>();
        }
        return turn;
      });
    } while (!segment_++->ends_chain);
    for_each_sum<Height, Vectors>([&](int r, int v) { tile[r][v] = sums[r][v]; });
    return segment_ - first;
  }

 private:
  WordCursor<Simd, Height, Vectors, 32, traits(Of).bits> cursor_;
  const Segments* segments_;
  const Segment* segment_;
  Index column_;
};

}  // namespace tilemul::cpu
