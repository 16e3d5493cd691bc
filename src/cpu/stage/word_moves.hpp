// Moving 16 bytes at a time into the words of packed panels, with any CPU's baseline instructions.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "base/vector.hpp"
#include "cpu/kernels/few_bytes.hpp"
#include "cpu/kernels/packing.hpp"
#include "cpu/kernels/prefetch.hpp"
#include "format/matrix.hpp"

namespace tilemul::cpu::moves {

using Bytes = VectorOf<std::uint8_t, 16>;
using Halves = VectorOf<std::uint16_t, 8>;
using Words = VectorOf<std::uint32_t, 4>;
inline constexpr Index run_bytes = sizeof(Bytes);

/// `count` bytes, then zeros.
[[gnu::always_inline]] inline Bytes load(const std::byte* source, Index count) {
  if (count != run_bytes) return Bytes(load_few(source, count));
  Bytes whole;
  std::memcpy(&whole, source, sizeof whole);
  return whole;
}

/// The runs are too short for the hardware to see the next ones coming, `distance` further on.
[[gnu::always_inline]] inline Bytes load_ahead(const std::byte* source, Index distance,
                                               Index count) {
  prefetch<Into::l2>(reinterpret_cast<std::intptr_t>(source) + distance);
  return load(source, count);
}

template <class Vector>
void store(std::byte* target, Vector bytes) {
  std::memcpy(target, &bytes, sizeof bytes);
}

inline Bytes zip_low(Bytes a, Bytes b) {
  return __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}
inline Bytes zip_high(Bytes a, Bytes b) {
  return __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15,
                                 31);
}
inline Halves zip_low(Halves a, Halves b) {
  return __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
}
inline Halves zip_high(Halves a, Halves b) {
  return __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
}

/// `run(column, k, count)` gives up to 16 bytes of one column's codes, as words hold them.
template <int Bits, class Run>
[[gnu::flatten]] void transpose_columns(Index depth, Index columns, std::byte* panels,
                                        Index panel_stride, const Run& run) {
  constexpr Index run_depth = 8 * run_bytes / Bits;
  const auto block = [&](Index column, Index live, Index k, Index count, std::byte* target) {
    const auto words = [&](Index c) {
      return Words(c < live ? run(column + c, k, count) : Bytes{});
    };
    const std::array in{words(0), words(1), words(2), words(3)};
    const Words low01 = __builtin_shufflevector(in[0], in[1], 0, 4, 1, 5);
    const Words low23 = __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5);
    const Words high01 = __builtin_shufflevector(in[0], in[1], 2, 6, 3, 7);
    const Words high23 = __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7);
    const auto put = [&](Index word, Words row) {
      if (word * run_depth / 4 < count) store(target + (word * word_row_bytes), row);
    };
    put(0, __builtin_shufflevector(low01, low23, 0, 1, 4, 5));
    put(1, __builtin_shufflevector(low01, low23, 2, 3, 6, 7));
    put(2, __builtin_shufflevector(high01, high23, 0, 1, 4, 5));
    put(3, __builtin_shufflevector(high01, high23, 2, 3, 6, 7));
  };
  for (Index column = 0; column < round_up(columns, panel_width); column += 4) {
    std::byte* target =
        panels + (column / panel_width * panel_stride) + (column % panel_width * word_bytes);
    Index k = 0;
    for (; column + 4 <= columns && k + run_depth <= depth; k += run_depth) {
      block(column, 4, k, run_depth, target);
      target += 4 * word_row_bytes;
    }
    for (; k + run_depth <= depth; k += run_depth, target += 4 * word_row_bytes) {
      block(column, columns - column, k, run_depth, target);
    }
    if (k < depth) block(column, columns - column, k, depth - k, target);
  }
}

/// Calls `visit(down, across, target)` for each part that lies at two strides.
template <int Bits, class Visit>
void for_each_packed_block(const MatrixLayout& layout, Range rows, Range columns, Rows panels,
                           const Visit& visit) {
  for_each_fractal_block(layout, rows, columns, [&](Range down, Range across) {
    visit(down, across,
          panels
              .at((across.begin - columns.begin) / panel_width,
                  (down.begin - rows.begin) * panel_width * Bits / 8)
              .data);
  });
}

}  // namespace tilemul::cpu::moves
