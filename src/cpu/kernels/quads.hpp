// A micro-kernel for a C of a few columns, which would leave most lanes of a register tile idle.
// Here a vector holds four rows of four columns. Each sum still has one lane, so the order is the
// contract's. It takes a whole block, and ignores the block's inputs.
#pragma once

#include "cpu/kernels/micro_kernel.hpp"

namespace tilemul::cpu {

inline constexpr int quad = 4;

/// The lines of one operand, in `Count` groups of four. The last groups move back so as not to
/// overhang, and a lone one repeats its last line.
template <class Simd, int Count>
class QuadLines {
 public:
  using Vector = typename Simd::Vector;

  [[gnu::always_inline]] QuadLines(Index stride, Index lines) : stride_(stride), lines_(lines) {
    TILEMUL_EACH (line, quad - 1)
      within_[line] =
          opaque((Count == 1 ? std::min<Index>(line + 1, lines - 1) : line + 1) * stride);
  }

  [[nodiscard, gnu::always_inline]] Index first_of(int group) const {
    if (group == quad && Count > quad) return std::min<Index>(quad * quad, lines_ - quad);
    return group == std::max(Count - 1, 1) ? lines_ - quad : group * quad;
  }
  [[nodiscard, gnu::always_inline]] Index live() const { return Count == 1 ? lines_ : quad; }
  [[nodiscard, gnu::always_inline]] Index offset_of(int group) const {
    return first_of(group) * stride_;
  }

  /// Each quarter has four k of one of the group's lines, or else the `depth` that is given.
  [[nodiscard, gnu::always_inline]] Vector load(const std::byte* start, int group,
                                                auto... depth) const {
    const std::byte* const first = opaque(start + offset_of(group));
    Vector runs = Simd::template with_quad<0>(Vector{}, first, depth...);
    runs = Simd::template with_quad<1>(runs, first + within_[0], depth...);
    runs = Simd::template with_quad<2>(runs, first + within_[1], depth...);
    return Simd::template with_quad<3>(runs, first + within_[2], depth...);
  }

  /// The same for each four of sixteen k.
  [[gnu::always_inline]] void load_lines(const std::byte* start, int group,
                                         Vector (&runs)[quad]) const {
    const std::byte* const first = opaque(start + offset_of(group));
    TILEMUL_EACH (line, quad)
      runs[line] = pinned<Simd>(Simd::load(first + (line == 0 ? 0 : within_[line - 1])));
    Simd::exchange_quarters(runs);
  }

  /// Writes the first `count` of each quarter to one of the group's lines.
  template <int Line = 0>
  [[gnu::always_inline]] void store(std::byte* start, int group, Vector runs, Index count) const {
    std::byte* const at = opaque(start + offset_of(group)) + (Line == 0 ? 0 : within_[Line - 1]);
    constexpr int lane = Line * quad;
    const auto run = __builtin_shufflevector(runs, runs, lane, lane + 1, lane + 2, lane + 3);
    __builtin_constant_p(count) != 0 && count == quad ? Simd::Quad::store(at, run)
                                                      : Simd::Quad::store_first(at, run, count);
    if constexpr (Line + 1 < quad) store<Line + 1>(start, group, runs, count);
  }

 private:
  Index stride_;
  Index lines_;
  Index within_[quad - 1];
};

/// Lane 4i + j of a vector sums row i of its group of rows against column j of its columns.
template <class Simd, int Down, int Across, bool ByColumns>
class QuadReader {
 public:
  using Vector = typename Simd::Vector;
  using Sums = Vector[Down][Across];
  static constexpr ReaderTraits reads{.chains = Down < quad ? Chains{4, 4, 2, 2} : Chains{}};
  static constexpr Index overlapped_step = quad;

  [[gnu::always_inline]] QuadReader(const Walk& walk, const std::byte* a, const std::byte* b,
                                    Index height, Index width)
      : rows(walk.a_row_stride, height),
        columns(ByColumns ? walk.b_column_stride : element, width),
        a_(a),
        b_(b),
        depth_stride_(ByColumns ? element : walk.b_depth_stride),
        may_overlap_(walk.overlaps_runs),
        next_(walk, a, walk.a_row_stride) {}

  [[gnu::always_inline]] void multiply(Sums& sums, Index depth) {
    if constexpr (reads_lines)
      for (; depth >= Simd::lanes; depth -= Simd::lanes) take_in_lines(sums);
    for (; depth >= quad; depth -= quad) {
      if (Down == quad && !reads_lines) next_.fetch<quad * element>();
      take_step(sums);
    }
    if (depth > 0) take_in(sums, depth);
  }

  [[nodiscard]] bool may_overlap() const { return may_overlap_; }
  [[gnu::always_inline]] void take_step(Sums& sums) { take_in(sums); }

  [[gnu::always_inline]] void skip(Index depth) {
    a_ += depth * element;
    b_ += depth * depth_stride_;
  }

  QuadLines<Simd, Down> rows;
  QuadLines<Simd, Across> columns;

 private:
  static constexpr Index element = sizeof(float);

  /// Sixteen rows may share a set of L1, so each cache line is read at once if the registers allow.
  static constexpr bool reads_lines = Down == quad && Across <= (ByColumns ? 1 : 2);

  [[gnu::always_inline]] void take_in_lines(Sums& sums) {
    Vector of_a[Down][quad];
    Vector of_b[quad] = {};  // NOLINT(misc-const-correctness)
    TILEMUL_EACH (r, Down) rows.load_lines(a_, r, of_a[r]);
    if constexpr (ByColumns) columns.load_lines(b_, 0, of_b);
    a_ += cache_line;
    TILEMUL_EACH (step, quad) {
      next_.fetch<quad * element>();
      take_in_from<0>(sums, {of_a[0][step], of_a[1][step], of_a[2][step], of_a[3][step]},
                      {of_b[step]}, quad, std::make_integer_sequence<int, Simd::lanes>());
    }
  }

  /// Four k, or else the `depth` that is given.
  [[gnu::always_inline]] void take_in(Sums& sums, auto... depth) {
    Vector left[Down];
    Vector right[Across];
    TILEMUL_EACH (r, Down) left[r] = rows.load(a_, r, depth...);
    if constexpr (ByColumns)
      TILEMUL_EACH (c, Across) right[c] = columns.load(b_, c, depth...);
    a_ += quad * element;
    take_in_from<0>(sums, left, right, std::min({Index{quad}, depth...}),
                    std::make_integer_sequence<int, Simd::lanes>());
  }

  template <int K, int... Lane>
  [[gnu::always_inline]] void take_in_from(Sums& sums, const Vector (&left)[Down],
                                           const Vector (&right)[Across], Index depth,
                                           std::integer_sequence<int, Lane...> lanes) {
    outer_product<Down, Across>(
        [&](int r) {
          return __builtin_shufflevector(left[r], left[r], (Lane / quad * quad) + K...);
        },
        [&](int c) {
          if constexpr (ByColumns)
            return __builtin_shufflevector(right[c], right[c], (Lane % quad * quad) + K...);
          return Simd::repeated_quad(b_ + columns.offset_of(c), columns.live());
        },
        [&](int r, int c, Vector a, Vector b) { sums[r][c] = Simd::fma(a, b, sums[r][c]); });
    b_ = opaque(b_ + depth_stride_);
    if constexpr (K + 1 < quad) {
      if (K + 1 < depth) take_in_from<K + 1>(sums, left, right, depth, lanes);
    }
  }

  const std::byte* a_;
  const std::byte* b_;
  Index depth_stride_;
  bool may_overlap_;
  NextRuns<> next_;
};

template <class Simd>
class Quads {
 public:
  /// A `MicroKernel`, for a patch of one tile of any size.
  static void run(const Patch& __restrict patch, const Walk& __restrict walk, const std::byte* a,
                  const std::byte* b, std::byte* out, const BlockInputs* /*inputs*/) {
    for (Index left = patch.width; left > 0;) {
      // One group alone would have a shuffle for each FMA.
      const bool is_halved = left > most_quad_columns && left <= most_quad_columns + quad;
      const Index width = is_halved ? 2 * quad : std::min(left, most_quad_columns);
      take_columns(walk, a, b, out, patch.height, width);
      left -= width;
      b += width * walk.b_column_stride;
      out += width * element;
    }
  }

 private:
  static void take_columns(const Walk& walk, const std::byte* a, const std::byte* b, std::byte* out,
                           Index height, Index width) {
    const Index shape = (walk.b_depth_stride == element ? widest : 0) + ((width - 1) / quad);
    const auto take = [&](Index rows) {
      const auto kernel = rows > tallest * quad ? tall_strips[shape / widest]
                                                : strips[(shape * tallest) + ((rows - 1) / quad)];
      kernel(walk, a, b, out, rows, width);
    };
    const Index most = (width <= quad && walk.takes_tall_quads ? tall : tallest) * quad;
    Index left = height;
    while (left > most) {
      // A short last strip would wait for its FMAs.
      const Index rows = left >= 2 * most ? most : round_up(left / 2, quad);
      take(rows);
      left -= rows;
      a += rows * walk.a_row_stride;
      out += rows * walk.out_stride;
    }
    take(left);
  }

  static constexpr Index element = sizeof(float);
  /// In groups of four.
  static constexpr int tallest = 4;
  /// With one group of columns, it takes so many to fill the time that an FMA waits for the last.
  static constexpr int tall = 6;
  static constexpr int widest = most_quad_columns / quad;

  template <int Down, int Across, bool ByColumns>
  [[gnu::flatten]] static void strip(const Walk& __restrict walk, const std::byte* a,
                                     const std::byte* b, std::byte* out, Index height,
                                     Index width) {
    using Tile = RegisterTile<Simd, Down, Across, false, false>;
    alignas(cache_line) std::byte spare[Down * Tile::row_bytes];
    QuadReader<Simd, Down, Across, ByColumns> reader(walk, a, b, height, width);
    Tile tile(Across * Simd::lanes);
    tile.clear();
    take_chains(tile, reader, {nullptr, walk.depth, a, b}, walk.depth, nullptr, {},
                {spare, Tile::row_bytes});
    const QuadLines<Simd, Down> rows(walk.out_stride, height);
    TILEMUL_EACH (r, Down) {
      TILEMUL_EACH (c, Across) {
        rows.store(out + (reader.columns.first_of(c) * element), r, tile.sums[r][c],
                   reader.columns.live());
      }
    }
  }

  static constexpr auto strips = []<int... Which>(std::integer_sequence<int, Which...>) {
    return std::array{&strip<(Which % tallest) + 1, (Which / tallest % widest) + 1,
                             (Which >= tallest * widest)>...};
  }(std::make_integer_sequence<int, 2 * widest * tallest>());
  static constexpr std::array tall_strips{&strip<tall, 1, false>, &strip<tall, 1, true>};
};

template <class Simd>
consteval Kernel quad_kernel() {
  return {.isa = Simd::name,
          .access = Access::quads,
          .b = Encoding::f32,
          .heights = {quad * quad},
          .vectors = 1,
          .shallow = &Quads<Simd>::run,
          .chains = QuadReader<Simd, 1, 1, false>::reads.chains};
}

}  // namespace tilemul::cpu
