// Float A times packed narrow B, which is decoded and scaled in registers.
#pragma once

#include "cpu/kernels/panel_tile.hpp"
#include "cpu/kernels/word_decoders.hpp"

namespace tilemul::cpu {

/// Its segments skip nothing, and only the last may end inside a step.
template <class Simd, Type Of, int Height, int Panels>
class FloatPanels {
 public:
  static constexpr Index step_bytes = step_depth * panel_width * traits(Of).bits / 8;

  /// A `PanelKernel`.
  [[gnu::flatten]] static void run(const PanelJob& job) {
    for (Index tile = 0; tile < job.tiles; ++tile) FloatPanels(job, tile).multiply();
  }

 private:
  using Vector = typename Simd::Vector;
  using Tile = PanelTile<Simd, Height, Panels, step_bytes>;
  static constexpr int vectors = Tile::vectors;
  static constexpr int word_depth = traits(Of).interleave;

  FloatPanels(const PanelJob& job, Index tile) : job_(job), tile_(job, tile), a_(job.a) {}

  void multiply() {
    clear();
    for (const Segment& segment : job_.segments) {
      tile_.seek(segment);
      if (job_.b_scales.data == nullptr) {
        take_in<false>(segment);
      } else {
        take_in<true>(segment);
      }
      if (segment.depth % step_depth != 0) [[unlikely]] {
        take_in_rest(segment);
      }
      if (!segment.ends_chain) continue;
      tile_.add_to_output([&](int r, int v) { return sums_[r][v]; },
                          [](Vector earlier, Vector chain) { return earlier + chain; });
      clear();
    }
  }

  void clear() {
    for_each_sum<Height, vectors>([&](int r, int v) { sums_[r][v] = Vector{}; });
  }

  static Vector dequantize(Vector code, Vector zero_point, Vector scale) {
    return (traits(Of).is_integer() ? code - zero_point : code) * scale;
  }

  template <bool Scaled>
  void take_in(const Segment& segment) {
    Vector scales[vectors] = {};
    Vector zero_points[vectors] = {};
    TILEMUL_UNROLL
    for (int v = 0; v < vectors && Scaled; ++v) {
      scales[v] = tile_.load(job_.b_scales, segment.b_group, v);
      zero_points[v] = tile_.load(job_.b_zero_points, segment.b_group, v);
    }
    for (Index steps = segment.depth / step_depth; steps > 0; --steps) {
      TILEMUL_UNROLL
      for (int first = 0; first < step_depth; first += word_depth) {
        TILEMUL_UNROLL
        for (int v = 0; v < vectors; ++v) {
          Vector codes[word_depth];
          decode_words<Simd, Of>(tile_.words(v, first * panel_width), codes);
          // Several rows leave no registers to keep A in from one vector to the next.
          if (Height > 1) a_.at = opaque(a_.at);
          TILEMUL_UNROLL
          for (int k = 0; k < word_depth; ++k) {
            const Vector b = Scaled ? dequantize(codes[k], zero_points[v], scales[v]) : codes[k];
            TILEMUL_UNROLL
            for (int r = 0; r < Height; ++r) {
              sums_[r][v] = Simd::fma(a_.get(r, first + k), b, sums_[r][v]);
            }
          }
        }
      }
      a_.at = opaque(a_.at + (step_depth * word_bytes));
      tile_.template advance<true>();
    }
  }

  [[gnu::noinline]] static Vector value_at(const std::byte* words, Index k) {
    Vector codes[word_depth];
    decode_words<Simd, Of>(words + (round_down(k, word_depth) * panel_width), codes);
    return codes[k % word_depth];
  }

  void take_in_rest(const Segment& segment) {
    // Through memory, so that the calls do not cost the main loop its registers.
    Vector parked[Height][vectors];
    Vector(*const sums)[vectors] = opaque(&parked[0]);
    for_each_sum<Height, vectors>([&](int r, int v) { sums[r][v] = sums_[r][v]; });
    for (Index k = 0; k < segment.depth % step_depth; ++k) {
      for (int v = 0; v < vectors; ++v) {
        Vector b = value_at(tile_.words(v, 0), k);
        if (job_.b_scales.data != nullptr) {
          b = dequantize(b, tile_.load(job_.b_zero_points, segment.b_group, v),
                         tile_.load(job_.b_scales, segment.b_group, v));
        }
        TILEMUL_UNROLL
        for (int r = 0; r < Height; ++r) sums[r][v] = Simd::fma(a_.get(r, k), b, sums[r][v]);
      }
    }
    for_each_sum<Height, vectors>([&](int r, int v) { sums_[r][v] = sums[r][v]; });
  }

  const PanelJob& job_;
  Tile tile_;
  PanelRows<Simd, Height> a_;
  Vector sums_[Height][vectors];
};

}  // namespace tilemul::cpu
