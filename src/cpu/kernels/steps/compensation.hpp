// From the sums of the products of codes to those of values: zero-point compensation and scales.
#pragma once

#include "cpu/kernels/readers/reader.hpp"

namespace tilemul::cpu {

/// Walks the segments of a block, with the terms of one tile. Sums wrap round on the way; the
/// planner sees to it that their totals fit.
template <class Simd, int Height, int Vectors, bool Regular = false>
class Compensation {
 public:
  using Vector = typename Simd::Vector;
  using Bits = typename Simd::Bits;

  /// `a` is at the start of the tile's rows of packed A, and shares its registers with the reader.
  [[gnu::always_inline]] Compensation(const Segments& segments, Index number,
                                      const Broadcasts<Simd, Height>& a, Index column)
      : segments_(&segments),
        segment_(segments.list.data() + number),
        rows_(a),
        scales_{opaque(segments.scales.at(Regular ? number : 0, column * word_bytes).data),
                segments.scales.stride},
        column_bytes_(column * word_bytes),
        varies_by_column_(segments.column_terms.data != nullptr ||
                          segments.zero_points.data != nullptr) {
    rows_.at += segments.row_terms + (number * segments.term_bytes);
  }

  [[nodiscard, gnu::always_inline]] const Segment& segment() const { return *segment_; }
  [[nodiscard, gnu::always_inline]] bool ends_halfway() const { return segments_->ends_halfway; }

  /// Shares the reader's registers again, once it has advanced.
  [[gnu::always_inline]] void follow(const Broadcasts<Simd, Height>& a) {
    TILEMUL_EACH (r, Height) rows_.row_offsets[r] = a.row_offsets[r];
  }

  /// Moves on to the next segment; false if this one ended a chain.
  [[gnu::always_inline]] bool next() {
    rows_.at = opaque(rows_.at + (Regular ? Index{sizeof(RowTerms) / 2} : segments_->term_bytes));
    if (Regular) scales_.data += scales_.stride;
    return !segment_++->ends_chain;
  }

  [[nodiscard, gnu::always_inline]] Bits start(int r) const {
    return pinned<Simd>(Bits(term(r, offsetof(RowTerms, start))));
  }

  template <class Sums>
  [[gnu::always_inline]] void add_start(Sums& sums) const {
    for_each_sum<Height, Vectors>([&](int r, int v) { sums[r][v] += start(r); });
  }

  /// All of an exact sum's compensation, if it has any.
  template <bool Crossed, class Sums>
  [[gnu::always_inline]] void compensate(Sums& sums) const {
    if (!Crossed && segments_->row_terms == 0) return;
    add_start(sums);
    add_by_column<Crossed>(sums);
  }

  /// Compensates sums that have their start, and adds them, scaled, to their chains. A chunk of
  /// products of `Bytes` is exact in f32, where B's zero points cost less.
  template <bool Crossed, bool Bytes, class Sums>
  [[gnu::always_inline]] void scale_into(Vector (*chains)[Vectors], Sums& sums) const {
    Vector values[Height][Vectors];
    const auto convert = [&] {
      for_each_sum<Height, Vectors>(
          [&](int r, int v) { values[r][v] = __builtin_convertvector(Whole(sums[r][v]), Vector); });
    };
    if (Regular || (!Crossed && !varies_by_column_)) [[likely]] {
      convert();
    } else if (Bytes && segments_->column_terms.data == nullptr) {
      convert();
      outer_product<Height, Vectors>(
          [&](int r) { return minus_sum(r); }, [&](int v) { return zero_points(v); },
          [&](int r, int v, Vector a, Vector b) { values[r][v] = Simd::fma(a, b, values[r][v]); });
    } else {
      add_by_column<Crossed>(sums);
      convert();
    }
    const std::byte* const scales = scales_.at(Regular ? 0 : segment_->b_group, 0).data;
    outer_product<Height, Vectors>([&](int r) { return term(r, offsetof(RowTerms, scale)); },
                                   [&](int v) { return Simd::load(scales + (v * sizeof(Vector))); },
                                   [&](int r, int v, Vector a, Vector b) {
                                     chains[r][v] = Simd::fma(values[r][v], a * b, chains[r][v]);
                                   });
  }

 private:
  using Whole = VectorOf<std::int32_t, Simd::lanes>;

  static Bits whole(Vector values) { return Bits(__builtin_convertvector(values, Whole)); }

  template <bool Crossed, class Sums>
  [[gnu::always_inline]] void add_by_column(Sums& sums) const {
    if (Crossed || segments_->column_terms.data != nullptr) {
      const Rows terms =
          segments_->column_terms.at(segment_ - segments_->list.data(), column_bytes_);
      outer_product<Height, Vectors>(
          [&](int r) { return Bits(term(r, offsetof(RowTerms, minus_zero_point))); },
          [&](int v) { return Bits(Simd::load(terms.data + (v * sizeof(Vector)))); },
          [&](int r, int v, Bits a, Bits b) { sums[r][v] += Crossed ? b : a * b; });
    }
    if (segments_->zero_points.data == nullptr) return;
    outer_product<Height, Vectors>([&](int r) { return whole(minus_sum(r)); },
                                   [&](int v) { return whole(zero_points(v)); },
                                   [&](int r, int v, Bits a, Bits b) { sums[r][v] += a * b; });
  }

  [[nodiscard, gnu::always_inline]] Vector term(int r, std::size_t member) const {
    return Simd::broadcast(opaque(rows_.at + member) + rows_.row_offsets[r]);
  }
  [[nodiscard, gnu::always_inline]] Vector minus_sum(int r) const {
    return term(r, offsetof(RowTerms, minus_sum));
  }
  [[nodiscard, gnu::always_inline]] Vector zero_points(int v) const {
    return Simd::load(segments_->zero_points.at(segment_->b_group, column_bytes_).data +
                      (v * sizeof(Vector)));
  }

  const Segments* segments_;
  const Segment* segment_;
  Broadcasts<Simd, Height> rows_;
  Rows scales_;
  Index column_bytes_;
  bool varies_by_column_;
};

}  // namespace tilemul::cpu
