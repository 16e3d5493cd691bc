// Float A times packed narrow B. Segments skip nothing, and only the last may end inside a step.
#pragma once

#include "cpu/kernels/codecs/narrow_decoders.hpp"
#include "cpu/kernels/panel_tile.hpp"

namespace tilemul::cpu {

/// The values of one segment of a tile of B.
template <class Simd, Type Of, int Panels, bool Scaled>
class PanelValues {
 public:
  using Vector = typename Simd::Vector;
  static constexpr Index step_bytes = step_depth * panel_width * traits(Of).bits / 8;
  static constexpr int vectors = Panels * panel_width / Simd::lanes;

  template <class Tile>
  [[gnu::always_inline]] PanelValues(const PanelJob& job, const Tile& tile,
                                     const Segment& segment) {
    TILEMUL_UNROLL
    for (int v = 0; v < vectors && Scaled; ++v) {
      scales_[v] = tile.load(job.b_scales, segment.b_group, v);
      zero_points_[v] = tile.load(job.b_zero_points, segment.b_group, v);
    }
  }

  /// Calls `visit(k, vector, values)` for the tile's next step, in order of k within each vector.
  template <class Tile, class Visit>
  [[gnu::always_inline]] void step(Tile& tile, const Visit& visit) const {
    constexpr int word_depth = traits(Of).interleave;
    TILEMUL_UNROLL
    for (int first = 0; first < step_depth; first += word_depth) {
      TILEMUL_UNROLL
      for (int v = 0; v < vectors; ++v) {
        Vector codes[word_depth];
        decode_words<Simd, Of>(tile.words(v, first * panel_width), codes);
        TILEMUL_UNROLL
        for (int k = 0; k < word_depth; ++k) {
          if (Scaled && traits(Of).is_integer()) codes[k] -= zero_points_[v];
          visit(first + k, v, Scaled ? codes[k] * scales_[v] : codes[k]);
        }
      }
    }
    tile.template advance<1, step_bytes / cache_line>();
  }

 private:
  Vector scales_[vectors] = {};
  Vector zero_points_[vectors] = {};
};

/// For a row or two, and whole steps: B is decoded in registers.
template <class Simd, Type Of, int Height, int Panels>
class FloatPanels {
 public:
  static constexpr Index step_bytes = PanelValues<Simd, Of, 1, false>::step_bytes;

  /// A `PanelKernel`.
  static void run(const PanelJob& job) {
    if (job.b_scales.data == nullptr) {
      multiply<false>(job);
    } else {
      multiply<true>(job);
    }
  }

 private:
  using Vector = typename Simd::Vector;
  using Tile = PanelTile<Simd, Height, Panels, step_bytes>;

  template <bool Scaled>
  [[gnu::flatten, gnu::noinline]] static void multiply(const PanelJob& job) {
    for (Index number = 0; number < job.tiles; ++number) {
      Tile tile(job, number);
      PanelRows<Simd, Height> a(job.a);
      Vector sums[Height][Tile::vectors];
      const auto clear = [&](int r, int v) { sums[r][v] = Vector{}; };
      for_each_sum<Height, Tile::vectors>(clear);
      for (const Segment& segment : job.segments) {
        const PanelValues<Simd, Of, Panels, Scaled> b(job, tile, segment);
        for (Index steps = segment.depth / step_depth; steps > 0; --steps) {
          b.step(tile, [&](int k, int v, Vector values) {
            TILEMUL_UNROLL
            for (int r = 0; r < Height; ++r)
              sums[r][v] = Simd::fma(a.get(r, k), values, sums[r][v]);
          });
          a.at = opaque(a.at + (step_depth * word_bytes));
        }
        if (!segment.ends_chain) continue;
        tile.add_to_output([&](int r, int v) { return sums[r][v]; },
                           [](Vector earlier, Vector chain) { return earlier + chain; });
        for_each_sum<Height, Tile::vectors>(clear);
      }
    }
  }
};

/// For more rows, or any depth: a chunk of one panel is decoded into L1, and then multiplied.
template <class Simd, int MostRows>
class BufferedPanels {
 public:
  /// A `PanelKernel`, for `job.rows`.
  template <Type Of>
  static void run(const PanelJob& job) {
    multiply(job,
             job.b_scales.data == nullptr ? &decode_chunk<Of, false> : &decode_chunk<Of, true>);
  }

 private:
  using Vector = typename Simd::Vector;
  static constexpr int vectors = panel_width / Simd::lanes;
  static constexpr Index row_bytes = panel_width * word_bytes;

  /// Decodes the segments from `first` to the end of their chain, and returns that last one.
  using ChunkDecoder = const Segment* (*)(const PanelJob& job, Index panel, const Segment* first,
                                          std::byte* target);

  template <Type Of, bool Scaled>
  [[gnu::flatten]] static const Segment* decode_chunk(const PanelJob& job, Index panel,
                                                      const Segment* segment, std::byte* target) {
    using Values = PanelValues<Simd, Of, 1, Scaled>;
    PanelTile<Simd, 1, 1, Values::step_bytes> tile(job, panel);
    tile.seek(*segment);
    tile.skip_prefetches(segment->first_step);
    for (;; ++segment) {
      const Values b(job, tile, *segment);
      for (Index steps = segment->steps(); steps > 0; --steps, target += step_depth * row_bytes) {
        b.step(tile, [&](int k, int v, Vector values) {
          Simd::store(target + (k * row_bytes) + (v * sizeof(Vector)), values);
        });
      }
      if (segment->ends_chain) return segment;
    }
  }

  template <int Height>
  [[gnu::flatten]] static void multiply_strip(Rows rows, const std::byte* b, Index depth,
                                              Rows addend, Rows out) {
    PanelRows<Simd, Height> a(rows);
    Vector sums[Height][vectors];
    for_each_sum<Height, vectors>([&](int r, int v) { sums[r][v] = Vector{}; });
    const auto take_in = [&](int count) {
      TILEMUL_UNROLL
      for (int k = 0; k < count; ++k) {
        for_each_sum<Height, vectors>([&](int r, int v) {
          sums[r][v] = Simd::fma(
              a.get(r, k), Simd::load(b + (k * row_bytes) + (v * sizeof(Vector))), sums[r][v]);
        });
      }
      a.at = opaque(a.at + (count * word_bytes));
      b = opaque(b + (count * row_bytes));
    };
    for (; depth >= 4; depth -= 4) take_in(4);
    for (; depth > 0; --depth) take_in(1);
    for_each_sum<Height, vectors>([&](int r, int v) {
      if (addend.data != nullptr) sums[r][v] += Simd::load(addend.at(r, v * sizeof(Vector)).data);
      Simd::store(out.at(r, v * sizeof(Vector)).data, sums[r][v]);
    });
  }

  [[gnu::noinline]] static void multiply(const PanelJob& job, ChunkDecoder decode) {
    static constexpr auto kernels = []<int... Row>(std::integer_sequence<int, Row...>) {
      return std::array{&multiply_strip<Row + 1>...};
    }(std::make_integer_sequence<int, MostRows>());
    alignas(cache_line) std::byte decoded[chunk_depth * row_bytes];
    const Index strips = ceil_div(job.rows, MostRows);
    const Index height = job.rows / strips;
    const Index taller = job.rows % strips;
    for (Index panel = 0; panel < job.tiles; ++panel) {
      const Rows out = job.out.at(0, panel * row_bytes);
      Rows addend = job.addend.data == nullptr ? Rows{} : job.addend.at(0, panel * row_bytes);
      for (const Segment* first = job.segments.data(); first <= &job.segments.back();
           addend = out) {
        const Segment* const last = decode(job, panel, first, decoded);
        const Index depth = ((last->first_step - first->first_step) * step_depth) + last->depth;
        for (Index strip = 0, row = 0; strip < strips; ++strip) {
          const Index rows = height + (strip < taller ? 1 : 0);
          kernels[rows - 1](job.a.at(row, first->first_step * step_depth * word_bytes), decoded,
                            depth, addend.at(row, 0), out.at(row, 0));
          row += rows;
        }
        first = last + 1;
      }
    }
  }
};

}  // namespace tilemul::cpu
