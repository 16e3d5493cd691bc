// Integer A times packed integer B: each segment's sum is exact, and B's zero points are taken out
// of it afterwards, as zero point times the sum of A.
#pragma once

#include "cpu/kernels/dot_steps.hpp"
#include "cpu/kernels/panel_tile.hpp"

namespace tilemul::cpu {

template <class Simd, class Dot, int Height, int Panels>
class IntegerPanels {
 public:
  /// A `PanelKernel`.
  static void run(const PanelJob& job) {
    if (job.b_scales.data == nullptr) {
      multiply_exactly(job);
    } else {
      multiply_with_scales(job);
    }
  }

 private:
  using Vector = typename Simd::Vector;
  /// Sums wrap round on the way; the driver sees to it that their totals fit.
  using Bits = typename Simd::Bits;
  using Bytes = typename Simd::Bytes;
  using Halves = VectorOf<std::uint16_t, 2 * Simd::lanes>;
  using Whole = VectorOf<std::int32_t, Simd::lanes>;
  using Tile = PanelTile<Simd, Height, Panels, Dot::step_bytes>;
  static constexpr int vectors = Tile::vectors;
  /// Octets take rows in pairs, and repeat an odd one.
  using Sums = Bits[round_up(Height, Dot::product == Product::octets ? 2 : 1)][vectors];
  static constexpr bool in_quads = Dot::product >= Product::quads;
  static constexpr bool in_bytes = Dot::product == Product::bytes;
  /// 16-bit sums of 4-bit times 8-bit codes are widened after this many steps.
  static constexpr int burst = 4;

  IntegerPanels(const PanelJob& job, Index tile)
      : job_(job),
        tile_(job, tile),
        a_(job.a),
        scales_(tile_.own(job.b_scales)),
        zero_points_(tile_.own(job.b_zero_points)) {}

  [[gnu::flatten, gnu::noinline]] static void multiply_exactly(const PanelJob& job) {
    for (Index tile = 0; tile < job.tiles; ++tile) {
      IntegerPanels self(job, tile);
      for (const Segment& segment : job.segments) {
        Sums sums;
        self.take_in(segment, sums);
        self.tile_.add_to_output(
            [&](int r, int v) { return Vector(sums[r][v]); },
            [](Vector earlier, Vector sum) { return Vector(Bits(earlier) + Bits(sum)); });
        self.end_segment();
      }
    }
  }

  [[gnu::flatten, gnu::noinline]] static void multiply_with_scales(const PanelJob& job) {
    // The integer sums and their operands take all the registers.
    Vector in_memory[Height][vectors] = {};
    for (Index tile = 0; tile < job.tiles; ++tile) {
      IntegerPanels self(job, tile);
      for (const Segment& segment : job.segments) {
        Sums sums;
        if (self.stays_small(segment)) [[likely]] {
          self.take_in_uncompensated(segment, sums);
          self.template scale_into<true>(in_memory, sums, segment);
        } else {
          self.take_in(segment, sums);
          self.template scale_into<false>(in_memory, sums, segment);
        }
        self.end_segment();
        if (!segment.ends_chain) continue;
        Vector(*const chains)[vectors] = opaque(&in_memory[0]);
        self.tile_.add_to_output([&](int r, int v) { return chains[r][v]; },
                                 [](Vector earlier, Vector chain) { return earlier + chain; });
        for_each_sum<Height, vectors>([&](int r, int v) { chains[r][v] = Vector{}; });
      }
    }
  }

  static Bits whole(Vector values) { return Bits(__builtin_convertvector(values, Whole)); }
  static Vector vector_of(const std::byte* row, int v) {
    return Simd::load(row + (v * sizeof(Vector)));
  }

  /// A member of a row's `RowTerms`, once its steps have been taken in.
  [[nodiscard]] Vector term(int row, std::size_t offset) const {
    return a_.get(row, offset / word_bytes);
  }

  void begin_segment(const Segment& segment) {
    if constexpr (!Dot::staged) tile_.seek(segment);
  }

  void end_segment() { a_.at = opaque(a_.at + sizeof(RowTerms)); }

  /// Whether its sums can be compensated exactly in f32, which is cheaper. A chunk of bytes can.
  [[nodiscard]] bool stays_small(const Segment& segment) const {
    return in_bytes ? segment.depth == burst * step_depth : in_quads && !job_.a_is_lowered;
  }

  void take_in_uncompensated(const Segment& segment, Sums& sums) {
    begin_segment(segment);
    if constexpr (in_quads) {
      take_in_steps<false>(segment.steps(), sums, nullptr);
      if constexpr (Dot::staged) tile_.skip(job_.b_segment_bytes);
    } else {
      take_in_burst(sums);
    }
  }

  template <bool Compensates>
  void scale_into(Vector (&in_memory)[Height][vectors], const Sums& sums, const Segment& segment) {
    Vector(*const chains)[vectors] = opaque(&in_memory[0]);
    const std::byte* const scale_row = scales_.at(segment.b_group, 0).data;
    const std::byte* const zero_point_row =
        Compensates ? zero_points_.at(segment.b_group, 0).data : scale_row;
    Vector scales[vectors];
    Vector zero_points[vectors];
    TILEMUL_UNROLL
    for (int v = 0; v < vectors; ++v) {
      scales[v] = vector_of(scale_row, v);
      zero_points[v] = vector_of(zero_point_row, v);
    }
    TILEMUL_UNROLL
    for (int r = 0; r < Height; ++r) {
      const Vector a_scale = term(r, offsetof(RowTerms, scale));
      const Vector minus_sum = term(r, offsetof(RowTerms, minus_sum));
      TILEMUL_UNROLL
      for (int v = 0; v < vectors; ++v) {
        Vector sum = __builtin_convertvector(Whole(sums[r][v]), Vector);
        if (Compensates) sum = Simd::fma(minus_sum, zero_points[v], sum);
        chains[r][v] = Simd::fma(sum, a_scale * scales[v], chains[r][v]);
      }
    }
  }

  /// A whole segment, compensated.
  void take_in(const Segment& segment, Sums& sums) {
    begin_segment(segment);
    constexpr bool sums_columns = in_quads && Dot::step_bytes == step_depth * panel_width;
    Bits columns[vectors];
    for_each_sum<1, vectors>([&](int, int v) {
      columns[v] = Bits{};
      if constexpr (sums_columns && !Dot::staged) {
        if (segment.is_ragged())
          columns[v] = minus_foreign_codes<Simd, Dot>(tile_.words(v, 0), segment);
      }
    });
    if constexpr (in_bytes) {
      take_in_bursts(segment.steps(), sums);
    } else {
      take_in_steps<sums_columns && !Dot::staged>(segment.steps(), sums, columns);
    }
    if (Dot::product == Product::crossed_halves || (sums_columns && job_.a_is_lowered)) {
      for_each_sum<Height, vectors>([&](int r, int v) {
        const auto row = Bits(term(r, offsetof(RowTerms, correction)));
        const Bits column = Dot::staged ? Bits(Simd::load(tile_.words(v, 0))) : columns[v];
        sums[r][v] += in_quads ? row * column : row + column;
      });
    }
    if constexpr (Dot::staged) tile_.skip(job_.b_segment_bytes);
    if (zero_points_.data == nullptr) return;
    const std::byte* const zero_points = zero_points_.at(segment.b_group, 0).data;
    for_each_sum<Height, vectors>([&](int r, int v) {
      sums[r][v] +=
          whole(vector_of(zero_points, v)) * whole(term(r, offsetof(RowTerms, minus_sum)));
    });
  }

  template <bool SumsColumns>
  void take_in_steps(Index steps, Sums& sums, Bits* columns) {
    for_each_sum<std::extent_v<Sums>, vectors>([&](int r, int v) { sums[r][v] = Bits{}; });
    do {
      if constexpr (Dot::product == Product::octets) {
        step_in_octets(sums);
      } else {
        step<false, SumsColumns>(sums, 0, columns);
      }
      advance<1>();
    } while (--steps > 0);
    if constexpr (Dot::product == Product::octets) {
      for_each_sum<(Height + 1) / 2, vectors>([&](int pair, int v) {
        const Bits first = sums[2 * pair][v];
        const Bits last = sums[(2 * pair) + 1][v];
        sums[2 * pair][v] = __builtin_shufflevector(first, last, 0, 1, 4, 5);
        sums[(2 * pair) + 1][v] = __builtin_shufflevector(first, last, 2, 3, 6, 7);
      });
    }
  }

  void step_in_octets(Sums& sums) const {
    constexpr int pairs = (Height + 1) / 2;
    Bits a[pairs];
    TILEMUL_UNROLL
    for (int pair = 0; pair < pairs; ++pair) {
      a[pair] = Simd::load_two_steps(a_.of(2 * pair), a_.of(std::min((2 * pair) + 1, Height - 1)));
    }
    for_each_sum<Dot::parts, vectors>([&](int part, int v) {
      const Bits b = part_of_b(0, part, v);
      TILEMUL_UNROLL
      for (int pair = 0; pair < pairs; ++pair) {
        Bits& sum = sums[(2 * pair) + part][v];
        sum = Simd::add_octet_products(sum, a[pair], b);
      }
    });
  }

  void take_in_bursts(Index steps, Sums& sums) {
    Sums in_memory = {};
    const auto add = [&](const Sums& part) {
      Bits(*const totals)[vectors] = opaque(&in_memory[0]);
      for_each_sum<Height, vectors>([&](int r, int v) { totals[r][v] += part[r][v]; });
    };
    for (; steps >= burst; steps -= burst) {
      take_in_burst(sums);
      add(sums);
    }
    for (; steps > 0; --steps) {
      take_in_burst<1>(sums);
      add(sums);
    }
    for_each_sum<Height, vectors>([&](int r, int v) { sums[r][v] = in_memory[r][v]; });
  }

  template <int Steps = burst>
  void take_in_burst(Sums& sums) {
    if constexpr (in_bytes) {
      step<true>(sums, 0);
      TILEMUL_UNROLL
      for (int number = 1; number < Steps; ++number) step<false>(sums, number);
      advance<Steps>();
      for_each_sum<Height, vectors>(
          [&](int r, int v) { sums[r][v] = Simd::add_halves(sums[r][v]); });
    }
  }

  template <int Steps>
  void advance() {
    a_.at = opaque(a_.at + (Steps * Dot::parts * word_bytes));
    tile_.template advance<Steps, Dot::staged ? 1 : Steps * Dot::step_bytes / cache_line,
                           Dot::staged>();
  }

  [[nodiscard]] Bits part_of_b(int number, int part, int v) const {
    return Dot::decode(
        Bits(Simd::load(tile_.words(v, (number * Dot::step_bytes) + Dot::offset_of(part)))), part);
  }

  /// Step `number` from here. The first of a burst overwrites the sums.
  template <bool First, bool SumsColumns = false>
  void step(Sums& sums, int number, Bits* columns = nullptr) const {
    constexpr int together = Dot::product == Product::crossed_halves ? 2 : 1;
    TILEMUL_UNROLL
    for (int part = 0; part < Dot::parts; part += together) {
      // The second of each is the first again, unless products are crossed.
      Bits b[vectors][2];
      TILEMUL_UNROLL
      for (int v = 0; v < vectors; ++v) {
        b[v][0] = part_of_b(number, part, v);
        b[v][1] = part_of_b(number, part + together - 1, v);
        if constexpr (SumsColumns) columns[v] = add_codes<Simd>(columns[v], b[v][0]);
      }
      TILEMUL_UNROLL
      for (int r = 0; r < Height; ++r) {
        const Index word = (number * Dot::parts) + part;
        const Bits a[2]{Bits(a_.get(r, word)), Bits(a_.get(r, word + together - 1))};
        TILEMUL_UNROLL
        for (int v = 0; v < vectors; ++v) add_products(sums[r][v], First && part == 0, a, b[v]);
      }
    }
  }

  static void add_products(Bits& sum, bool first, const Bits (&a)[2], const Bits (&b)[2]) {
    if constexpr (Dot::product == Product::crossed_halves) {
      sum = Simd::add_half_products(sum, Bits(Halves(a[0]) + Halves(b[1])),
                                    Bits(Halves(a[1]) + Halves(b[0])));
    } else if constexpr (Dot::product == Product::halves) {
      sum = Simd::add_half_products(sum, a[0], b[0]);
    } else if constexpr (in_quads) {
      sum = Simd::add_quad_products(sum, b[0], a[0]);
    } else if (first) {
      sum = Simd::multiply_pairs(Bytes(b[0]), Bytes(a[0]));
    } else {
      sum = Simd::add_byte_products(sum, Bytes(b[0]), Bytes(a[0]));
    }
  }

  const PanelJob& job_;
  Tile tile_;
  PanelRows<Simd, Height> a_;
  Rows scales_;
  Rows zero_points_;
};

}  // namespace tilemul::cpu
