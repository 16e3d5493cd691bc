// Integer A times packed integer B: each segment's sum is exact, and B's zero points are taken out
// of it afterwards, as zero point times the sum of A.
#pragma once

#include "cpu/kernels/dot_steps.hpp"
#include "cpu/kernels/panel_tile.hpp"

namespace tilemul::cpu {

template <class Simd, class Dot, int Height, int Panels, bool Prefetches>
class IntegerPanels {
 public:
  /// A `PanelKernel`.
  [[gnu::flatten]] static void run(const PanelJob& job) {
    for (Index tile = 0; tile < job.tiles; ++tile) {
      if (job.b_scales.data == nullptr) {
        IntegerPanels(job, tile).multiply_exactly();
      } else {
        IntegerPanels(job, tile).multiply_with_scales();
      }
    }
  }

 private:
  using Vector = typename Simd::Vector;
  /// Sums wrap round on the way; the driver sees to it that their totals fit.
  using Bits = typename Simd::Bits;
  using Bytes = typename Simd::Bytes;
  using Whole = VectorOf<std::int32_t, Simd::lanes>;
  using Tile = PanelTile<Simd, Height, Panels, Dot::step_bytes>;
  static constexpr int vectors = Tile::vectors;
  /// 16-bit sums of 4-bit times 8-bit codes are widened after this many steps.
  static constexpr Index steps_in_halves = 4;

  IntegerPanels(const PanelJob& job, Index tile) : job_(job), tile_(job, tile), a_(job.a) {}

  void multiply_exactly() {
    Index number = 0;
    for (const Segment& segment : job_.segments) {
      take_in(segment);
      if (job_.b_zero_points.data != nullptr) compensate(segment, number);
      tile_.add_to_output(
          [&](int r, int v) { return Vector(sums_[r][v]); },
          [](Vector earlier, Vector sum) { return Vector(Bits(earlier) + Bits(sum)); });
      ++number;
    }
  }

  void multiply_with_scales() {
    // The integer sums take all the registers.
    Vector in_memory[Height][vectors];
    Vector(*const chains)[vectors] = opaque(&in_memory[0]);
    const auto clear = [&](int r, int v) { chains[r][v] = Vector{}; };
    for_each_sum<Height, vectors>(clear);
    Index number = 0;
    for (const Segment& segment : job_.segments) {
      take_in(segment);
      if (job_.b_zero_points.data == nullptr) {
        scale_into<false>(chains, segment, number);
      } else if constexpr (Dot::in_halves) {
        scale_into<true>(chains, segment, number);
      } else {
        compensate(segment, number);
        scale_into<false>(chains, segment, number);
      }
      ++number;
      if (!segment.ends_chain) continue;
      tile_.add_to_output([&](int r, int v) { return chains[r][v]; },
                          [](Vector earlier, Vector chain) { return earlier + chain; });
      for_each_sum<Height, vectors>(clear);
    }
  }

  static Bits whole(Vector values) { return Bits(__builtin_convertvector(values, Whole)); }

  void compensate(const Segment& segment, Index number) {
    for_each_sum<Height, vectors>([&](int r, int v) {
      sums_[r][v] += whole(tile_.load(job_.b_zero_points, segment.b_group, v)) *
                     whole(Simd::broadcast(job_.a_sums.at(r, number * word_bytes).data));
    });
  }

  /// Sums of nibbles are small enough to be compensated exactly in f32, which is cheaper.
  template <bool Compensates>
  void scale_into(Vector (*chains)[vectors], const Segment& segment, Index number) {
    const Rows b_scales = job_.b_scales.at(segment.b_group, 0);
    const Rows zero_points = Compensates ? job_.b_zero_points.at(segment.b_group, 0) : Rows{};
    Rows a_scales = job_.a_scales.at(0, segment.a_group * word_bytes);
    Rows a_sums = Compensates ? job_.a_sums.at(0, number * word_bytes) : Rows{};
    TILEMUL_UNROLL
    for (int r = 0; r < Height; ++r) {
      const Vector a_scale = Simd::broadcast(a_scales.data);
      const Vector a_sum = Compensates ? Simd::broadcast(a_sums.data) : Vector{};
      a_scales.data = opaque(a_scales.data + a_scales.stride);
      if (Compensates) a_sums.data = opaque(a_sums.data + a_sums.stride);
      TILEMUL_UNROLL
      for (int v = 0; v < vectors; ++v) {
        Vector sum = __builtin_convertvector(Whole(sums_[r][v]), Vector);
        if (Compensates) sum = Simd::fma(a_sum, tile_.load(zero_points, 0, v), sum);
        chains[r][v] = Simd::fma(sum, a_scale * tile_.load(b_scales, 0, v), chains[r][v]);
      }
    }
  }

  void clear_sums() {
    for_each_sum<Height, vectors>([&](int r, int v) { sums_[r][v] = Bits{}; });
  }

  void take_in(const Segment& segment) {
    tile_.seek(segment);
    Index steps = segment.steps();
    if constexpr (!Dot::in_halves) {
      clear_sums();
      do {
        step<false>();
      } while (--steps > 0);
    } else {
      Bits in_memory[Height][vectors];
      for (bool first = true;; first = false) {
        take_in_halves(std::min(steps, steps_in_halves));
        steps -= steps_in_halves;
        if (first && steps <= 0) return;
        Bits(*const earlier)[vectors] = opaque(&in_memory[0]);
        if (!first)
          for_each_sum<Height, vectors>([&](int r, int v) { sums_[r][v] += earlier[r][v]; });
        if (steps <= 0) return;
        for_each_sum<Height, vectors>([&](int r, int v) { earlier[r][v] = sums_[r][v]; });
      }
    }
  }

  void take_in_halves(Index steps) {
    step<true>();
    while (--steps > 0) step<false>();
    for_each_sum<Height, vectors>(
        [&](int r, int v) { sums_[r][v] = Simd::add_halves(sums_[r][v]); });
  }

  template <bool First>
  void step() {
    TILEMUL_UNROLL
    for (int part = 0; part < Dot::parts; ++part) {
      Bits b[vectors];
      TILEMUL_UNROLL
      for (int v = 0; v < vectors; ++v) {
        b[v] = Dot::decode(Bits(Simd::load(tile_.words(v, Dot::offset_of(part)))), part);
      }
      TILEMUL_UNROLL
      for (int r = 0; r < Height; ++r) {
        const auto a = Bits(a_.get(r, part));
        TILEMUL_UNROLL
        for (int v = 0; v < vectors; ++v) {
          if constexpr (!Dot::in_halves) {
            sums_[r][v] = Simd::add_half_products(sums_[r][v], a, b[v]);
          } else if (First && part == 0) {
            sums_[r][v] = Simd::multiply_pairs(Bytes(b[v]), Bytes(a));
          } else {
            sums_[r][v] = Simd::add_byte_products(sums_[r][v], Bytes(b[v]), Bytes(a));
          }
        }
      }
    }
    a_.at = opaque(a_.at + (Dot::parts * word_bytes));
    tile_.template advance<Prefetches>();
  }

  const PanelJob& job_;
  Tile tile_;
  PanelRows<Simd, Height> a_;
  Bits sums_[Height][vectors];
};

}  // namespace tilemul::cpu
