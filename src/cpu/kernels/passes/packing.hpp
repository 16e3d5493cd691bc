// Interleaving rows, a vector of each at a time: the `WordPacker`s and the `Interleaver`s.
#pragma once

#include "cpu/kernels/codecs/wide.hpp"
#include "cpu/kernels/codecs/zip.hpp"

namespace tilemul::cpu {

/// A zip stays within each 16 bytes, so those must first hold a share of every result's columns.
template <class Simd, int Shares>
[[gnu::always_inline]] inline typename Simd::Bits dealt(typename Simd::Bits codes) {
  constexpr int runs = Simd::lanes / 4;
  constexpr int unit = 4 / Shares;
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) __attribute__((always_inline)) {
    return typename Simd::Bits(__builtin_shufflevector(
        codes, codes, (((Lane % 4 / unit * runs) + (Lane / 4)) * unit) + (Lane % unit)...));
  }(std::make_integer_sequence<int, Simd::lanes>());
}

/// One word of the columns from `column` on, of which a `Tail` has only `count`.
template <class Simd, class Code, bool Tail>
[[gnu::always_inline]] inline void pack_word_row(Rows source, Index column, Index count,
                                                 Rows panels) {
  using Bits = typename Simd::Bits;
  constexpr int depth = word_bytes / sizeof(Code);
  using Codes = VectorOf<Code, depth * Simd::lanes>;
  using Halves = VectorOf<std::uint16_t, 2 * Simd::lanes>;
  constexpr Index size = sizeof(Code);
  Codes rows[depth];
  const auto load_rows = [&](const auto& load) __attribute__((always_inline)) {
    TILEMUL_EACH (k, depth) {
      const std::byte* const codes = source.at(k, column * size).data;
      // The runs are too short for the hardware to see the next ones coming.
      prefetch<Into::l2>(codes, 8 * source.stride);
      rows[k] = Codes(dealt<Simd, depth>(Bits(load(codes))));
    }
  };
  if constexpr (Tail) {
    with_loader_of_codes<Simd, sizeof(Bits)>(count * size, column * size, load_rows);
  } else {
    load_rows([](const std::byte* codes) { return Simd::load(codes); });
  }
  const Rows target = panels.at(column / panel_width, (column & (panel_width - 1)) * word_bytes);
  const auto store = [&](int vector, Halves values) {
    const int first = vector * Simd::lanes;
    if (Tail && first >= panel_width && round_down(first, panel_width) >= count) return;
    Simd::store(target.at(first / panel_width, first % panel_width * word_bytes).data,
                typename Simd::Vector(values));
  };
  if constexpr (depth == 2) {
    store(0, zip<0>(rows[0], rows[1]));
    store(1, zip<1>(rows[0], rows[1]));
  } else {
    const Halves low[]{Halves(zip<0>(rows[0], rows[1])), Halves(zip<0>(rows[2], rows[3]))};
    const Halves high[]{Halves(zip<1>(rows[0], rows[1])), Halves(zip<1>(rows[2], rows[3]))};
    store(0, zip<0>(low[0], low[1]));
    store(1, zip<1>(low[0], low[1]));
    store(2, zip<0>(high[0], high[1]));
    store(3, zip<1>(high[0], high[1]));
  }
}

template <class Simd, class Code>
[[gnu::flatten]] void pack_rows(Rows source, Index words, Index columns, Rows panels) {
  constexpr Index depth = word_bytes / sizeof(Code);
  constexpr Index width = depth * Simd::lanes;
  const Index whole = round_down(columns, width);
  const auto each_word = [&](const auto& pack) {
    Rows from = source;
    Rows to = panels;
    for (Index left = words; left > 0; --left, from = from.at(depth, 0), to.data += word_row_bytes)
      pack(from, to);
  };
  if (whole > 0) {
    each_word([&](Rows from, Rows to) {
      for (Index column = 0; column < whole; column += width)
        pack_word_row<Simd, Code, false>(from, column, width, to);
    });
  }
  // Vectors that are narrower than a panel may take several turns to fill it with zeros.
  for (Index column = whole; column < round_up(columns, panel_width); column += width) {
    const Index count = std::max<Index>(columns - column, 0);
    each_word(
        [&](Rows from, Rows to) { pack_word_row<Simd, Code, true>(from, column, count, to); });
  }
}

/// Lane `IndexOf(l)` of `first` and then `second`, for each lane l.
template <class Simd, auto IndexOf>
[[gnu::always_inline]] inline typename Simd::Bits shuffled(typename Simd::Bits first,
                                                           typename Simd::Bits second) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) __attribute__((always_inline)) {
    return typename Simd::Bits(__builtin_shufflevector(first, second, IndexOf(Lane)...));
  }(std::make_integer_sequence<int, Simd::lanes>());
}

/// Vector `Part` of `Height` interleaved rows that are `Step` apart, as far as those up to `Last`
/// make it. An even number of rows is a zip of the even ones and the odd ones.
template <class Simd, int Height, int Part, int Step = 1, int Last = Height - 1>
[[gnu::always_inline]] inline typename Simd::Bits interleaved(const typename Simd::Bits* rows) {
  constexpr int lanes = Simd::lanes;
  if constexpr (Last == 0) {
    return rows[0];
  } else if constexpr (Height % 2 == 0) {
    return shuffled<
        Simd, [](int lane) { return (lane % 2 * lanes) + (((Part % 2 * lanes) + lane) / 2); }>(
        interleaved<Simd, Height / 2, Part / 2, 2 * Step>(rows),
        interleaved<Simd, Height / 2, Part / 2, 2 * Step>(rows + Step));
  } else {
    return shuffled<Simd, [](int lane) {
      const int element = (Part * lanes) + lane;
      if (element % Height == Last) return lanes + (element / Height);
      return Last == 1 ? element / Height : lane;
    }>(interleaved<Simd, Height, Part, Step, Last - 1>(rows), rows[Last * Step]);
  }
}

template <class Simd, int Height>
[[gnu::flatten]] void interleave(Rows source, Index columns, std::byte* target) {
  using Vector = typename Simd::Vector;
  for (Index next = 0; next < columns; next += Simd::lanes) {
    // The last vector overlaps the one before.
    const Index at = std::min(next, columns - Simd::lanes) * word_bytes;
    typename Simd::Bits rows[Height];
    TILEMUL_EACH (r, Height) rows[r] = typename Simd::Bits(Simd::load(source.at(r, at).data));
    [&]<int... Part>(std::integer_sequence<int, Part...>) __attribute__((always_inline)) {
      (Simd::store(target + (at * Height) + (Part * sizeof(Vector)),
                   Vector(interleaved<Simd, Height, Part>(rows))),
       ...);
    }(std::make_integer_sequence<int, Height>());
  }
}

}  // namespace tilemul::cpu
