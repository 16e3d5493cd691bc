// Only bits are moved, 16 bytes at a time and with any CPU's baseline instructions, so one routine
// serves each size of element.
#include "cpu/stage/pack.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/few_bytes.hpp"
#include "cpu/kernels/codecs/zip.hpp"
#include "cpu/kernels/packing.hpp"
#include "cpu/kernels/prefetch.hpp"

namespace tilemul::cpu {
namespace {

using Bytes = VectorOf<std::uint8_t, 16>;
using Halves = VectorOf<std::uint16_t, 8>;
using Words = VectorOf<std::uint32_t, 4>;
constexpr Index run_bytes = sizeof(Bytes);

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
  prefetch<Into::l2>(source, distance);
  return load(source, count);
}

template <class Vector>
void store(std::byte* target, Vector bytes) {
  std::memcpy(target, &bytes, sizeof bytes);
}

/// Of a code that does not share its byte.
template <int Bits>
constexpr Index code_bytes = std::max(Bits / 8, 1);

/// `run(column, k, count)` gives up to 16 bytes of one column's codes, as words hold them.
template <int Bits, class Run>
[[gnu::flatten]] void transpose_columns(Index depth, Index columns, Rows panels, Run run) {
  constexpr Index run_depth = 8 * run_bytes / Bits;
  const auto block = [&](Index column, Index live, Index k, Index count, std::byte* target) {
    const auto words = [&](Index c) {
      return Words(c < live ? run(column + c, k, count) : Bytes{});
    };
    Words square[]{words(0), words(1), words(2), words(3)};
    transpose_square(square);
#pragma GCC unroll 4
    for (Index word = 0; word < 4; ++word) {
      if (word * run_depth / 4 < count) store(target + (word * word_row_bytes), square[word]);
    }
  };
  for (Index column = 0; column < round_up(columns, panel_width); column += 4) {
    std::byte* target = panels.at(column / panel_width, column % panel_width * word_bytes).data;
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

/// Runs of 1 to 16 bytes that follow each other. Most can be read with their neighbours.
class ShortRuns {
 public:
  ShortRuns(const std::byte* first, Index count, Index bytes)
      : first_(first),
        bytes_(bytes),
        overreadable_(count - quick_quotient(run_bytes - 1, bytes)),
        own_(Bytes{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} <
             static_cast<std::uint8_t>(bytes)) {}

  [[nodiscard]] Index overreadable() const { return overreadable_; }
  [[nodiscard]] Bytes overread(Index run) const {
    return load(first_ + (run * bytes_), run_bytes) & own_;
  }
  /// Its bytes, then zeros.
  [[gnu::always_inline]] Bytes operator[](Index run) const {
    if (run < overreadable_) [[likely]]
      return overread(run);
    return load_apart(first_ + (run * bytes_), bytes_);
  }

 private:
  [[gnu::noinline]] static Bytes load_apart(const std::byte* at, Index bytes) {
    return load(at, bytes);
  }

  const std::byte* first_;
  Index bytes_;
  Index overreadable_;
  Bytes own_;
};

/// Whole panels of columns that divide a word, and so only need zeros between them.
void widen_columns(const std::byte* source, Index bytes, Index columns, Rows panels) {
  for (Index column = 0; column < columns; column += panel_width) {
    std::byte* target = panels.at(column / panel_width, 0).data;
    const auto put = [&](auto words) { store(std::exchange(target, target + run_bytes), words); };
    const auto put_halves = [&](Halves halves) {
      put(zip<0>(halves, Halves{}));
      put(zip<1>(halves, Halves{}));
    };
    for (Index run = 0; run < bytes; ++run, source += run_bytes) {
      const Bytes codes = load(source, run_bytes);
      if (bytes == 1) {
        put_halves(Halves(zip<0>(codes, Bytes{})));
        put_halves(Halves(zip<1>(codes, Bytes{})));
      } else {
        bytes == 2 ? put_halves(Halves(codes)) : put(codes);
      }
    }
  }
}

/// Columns of under 16 bytes that follow each other.
void pack_short_columns(const std::byte* first, Index bytes, Index columns, Rows panels) {
  const ShortRuns runs(first, columns, bytes);
  const bool divide_words = bytes == 1 || bytes == 2 || bytes == word_bytes;
  const Index safe =
      round_down(divide_words ? columns : std::max<Index>(runs.overreadable(), 0), panel_width);
  if (divide_words) {
    widen_columns(first, bytes, safe, panels);
  } else {
    transpose_columns<8>(bytes, safe, panels, [=](Index column, Index /*k*/, Index /*count*/) {
      return runs.overread(column);
    });
  }
  transpose_columns<8>(bytes, columns - safe, panels.at(safe / panel_width, 0),
                       [=](Index column, Index /*k*/, Index /*count*/) {
                         return load(first + ((safe + column) * bytes), bytes);
                       });
}

Bytes join_nibbles(Bytes low, Bytes high) {
  return (low & 0x0FU) | (Bytes(Halves(high) << 4U) & 0xF0U);
}

/// `row(k, first, count)` gives up to 16 bytes of one row. By value, no store can alias it.
template <int Bits, class Row>
[[gnu::flatten]] void interleave_rows(Index depth, Index columns, Rows panels, Row row) {
  constexpr Index word_depth = 8 * word_bytes / Bits;
  const auto word_row = [&](Index k, Index column, Index rows, Index count, std::byte* target) {
    const auto codes = [&](Index d, Index from = 0) {
      const Index live = std::clamp(count - from, Index{0}, run_bytes / code_bytes<Bits>);
      return d < rows && live > 0 ? row(k + d, column + from, live) : Bytes{};
    };
    const auto byte = [&](Index b) {
      return Bits == 8 ? codes(b) : join_nibbles(codes(2 * b), codes((2 * b) + 1));
    };
    // One half of the word of each column.
    const auto halves = [&](Index half) -> std::array<Halves, 2> {
      if constexpr (Bits == 16) return {Halves(codes(half)), Halves(codes(half, panel_width / 2))};
      const std::array bytes{byte(2 * half), byte((2 * half) + 1)};
      return {Halves(zip<0>(bytes[0], bytes[1])), Halves(zip<1>(bytes[0], bytes[1]))};
    };
    const std::array first = halves(0);
    const std::array last = halves(1);
    store(target, zip<0>(first[0], last[0]));
    store(target + run_bytes, zip<1>(first[0], last[0]));
    store(target + (2 * run_bytes), zip<0>(first[1], last[1]));
    store(target + (3 * run_bytes), zip<1>(first[1], last[1]));
  };
  for (Index k = 0; k < depth; k += word_depth, panels.data += word_row_bytes) {
    std::byte* target = panels.data;
    Index column = 0;
    for (; k + word_depth <= depth && column + panel_width <= columns; column += panel_width) {
      word_row(k, column, word_depth, panel_width, target);
      target += panels.stride;
    }
    for (; column < columns; column += panel_width, target += panels.stride) {
      word_row(k, column, depth - k, std::min(panel_width, columns - column), target);
    }
  }
}

/// The first `count` codes of two to a byte.
[[gnu::always_inline]] inline Bytes load_pairs(const std::byte* source, Index count) {
  Bytes pairs = load(source, ceil_div(count, 2));
  if (count % 2 == 1) pairs[count / 2] &= 0x0FU;
  return pairs;
}

[[gnu::noinline]] Bytes gather_row(const std::byte* data, const MatrixLayout& layout, Index row,
                                   Index column, Index count, Index size) {
  std::array<std::byte, run_bytes> codes{};
  for (Index byte = 0; byte < count * size; ++byte) {
    const Place place = layout.place(row, column + (byte >> (size - 1)));
    codes[static_cast<std::size_t>(byte)] = data[place.byte + (byte & (size - 1))] >> place.shift;
  }
  return __builtin_bit_cast(Bytes, codes);
}

template <int Bits>
void gather(const std::byte* data, const MatrixLayout& layout, Range rows, Range columns,
            Rows panels) {
  interleave_rows<Bits>(rows.size(), columns.size(), panels,
                        [&](Index k, Index column, Index count) {
                          return gather_row(data, layout, rows.begin + k, columns.begin + column,
                                            count, code_bytes<Bits>);
                        });
}

/// Rows and columns that lie within one fractal block.
template <int Bits>
void pack_block(const std::byte* data, const MatrixLayout& whole, Range down, Range across,
                Rows panels) {
  constexpr Index size = code_bytes<Bits>;
  const std::byte* const first = data + whole.offset(down.begin, across.begin);
  const MatrixLayout layout = whole.within_block();
  const Index row_stride = layout.row_stride;
  const Index column_stride = layout.column_stride;
  const Index depth = down.size();
  const Index columns = across.size();
  if (Bits >= 8 && has_short_rows(layout, columns)) {
    interleave_rows<std::max(Bits, 8)>(
        depth, panel_width, panels,
        [rows = ShortRuns(first, depth, row_stride)](Index k, Index column, Index /*count*/) {
          return column == 0 ? rows[k] : Bytes{};
        });
  } else if (layout.rows_contiguous() && (columns > 1 || !layout.columns_contiguous())) {
    interleave_rows<Bits>(depth, columns, panels, [=](Index k, Index column, Index count) {
      return load_ahead(first + (k * row_stride) + (column * size), 8 * row_stride, count * size);
    });
  } else if (Bits >= 8 && layout.columns_contiguous() && column_stride == depth * size &&
             column_stride < run_bytes) {
    pack_short_columns(first, column_stride, columns, panels);
  } else if (layout.columns_contiguous()) {
    transpose_columns<Bits>(depth, columns, panels, [=](Index column, Index k, Index count) {
      const std::byte* const codes = first + (column * column_stride) + (k * size);
      const Bytes low = load_ahead(codes, 4 * column_stride, std::min(count * size, run_bytes));
      if constexpr (Bits >= 8) return low;
      const Bytes high = count > run_bytes ? load(codes + run_bytes, count - run_bytes) : Bytes{};
      return join_nibbles(__builtin_shufflevector(low, high, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20,
                                                  22, 24, 26, 28, 30),
                          __builtin_shufflevector(low, high, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21,
                                                  23, 25, 27, 29, 31));
    });
  } else if (Bits == 4 && layout.layout == Layout::column_pairs) {
    interleave_rows<4>(depth, columns, panels, [=](Index k, Index column, Index count) {
      const Bytes pairs = load_pairs(first + (k * row_stride) + (column / 2), count);
      return zip<0>(pairs, Bytes(Halves(pairs) >> 4U));
    });
  } else if (Bits == 4 && layout.layout == Layout::row_pairs) {
    transpose_columns<4>(depth, columns, panels, [=](Index column, Index k, Index count) {
      const std::byte* const pairs = first + (column * column_stride) + (k / 2);
      prefetch<Into::l2>(pairs, 4 * column_stride);
      return load_pairs(pairs, count);
    });
  } else {
    gather<Bits>(data, whole, down, across, panels);
  }
}

template <int Bits>
void pack_codes(const std::byte* data, const MatrixLayout& layout, Range rows, Range columns,
                Rows panels) {
  if (cuts_columns(layout.layout) && columns.begin % panel_width != 0) {
    gather<Bits>(data, layout, rows, columns, panels);
    return;
  }
  for_each_fractal_block(layout, rows, columns, [&](Range down, Range across) {
    const Rows target = panels.at((across.begin - columns.begin) / panel_width,
                                  (down.begin - rows.begin) * panel_width * Bits / 8);
    pack_block<Bits>(data, layout, down, across, target);
  });
}

template <Index Size>
void pack_elements(const std::byte* source, MatrixLayout layout, Index depth, Index columns,
                   std::byte* panel) {
  for (Index k = 0; k < depth; ++k, panel += panel_width * Size) {
    const std::byte* const row = source + layout.offset(k, 0);
    if (layout.rows_contiguous() && columns == panel_width) {
      std::memcpy(panel, row, panel_width * Size);
      continue;
    }
    for (Index column = 0; column < columns; ++column) {
      std::memcpy(panel + (column * Size), source + layout.offset(k, column), Size);
    }
  }
}

/// Most of a square's shuffles are for rows that such columns lack, and are left out.
template <class Vector>
[[gnu::flatten]] Index transpose_short_squares(const std::byte* first, Index rows, Index columns,
                                               Rows target) {
  constexpr Index bytes = sizeof(Vector{}[0]);
  constexpr Index side = run_bytes / bytes;
  const Index overreadable = columns - quick_quotient(run_bytes - 1, rows * bytes);
  Index column = 0;
  for (; column + side <= overreadable; column += side) {
    Vector square[side];
#pragma GCC unroll 16
    for (Index run = 0; run < side; ++run, first += rows * bytes)
      square[run] = Vector(load(first, run_bytes));
    transpose_square(square);
#pragma GCC unroll 4
    for (Index row = 0; row < most_short_rows; ++row) {
      if (row < rows) store(target.at(row, column * bytes).data, square[row]);
    }
  }
  return column;
}

}  // namespace

void pack_words(const std::byte* data, const MatrixLayout& layout, Range rows, Range columns,
                Rows panels) {
  constexpr std::array by_size{&pack_codes<4>, &pack_codes<8>, &pack_codes<16>};
  by_size[static_cast<std::size_t>(traits(layout.type).bits / 8)](data, layout, rows, columns,
                                                                  panels);
}

void pack_panels(const std::byte* data, const MatrixLayout& layout, Index depth, Range columns,
                 std::byte* panels, Index panel_stride) {
  if (traits(layout.type).interleave > 1) {
    pack_words(data, layout, {0, depth}, columns, {panels, panel_stride});
    return;
  }
  const auto pack =
      std::array{&pack_elements<2>, &pack_elements<4>,
                 &pack_elements<8>}[static_cast<std::size_t>(size_of(layout.type) / 4)];
  for (Index column = columns.begin; column < columns.end; column += panel_width) {
    pack(data + layout.offset(0, column), layout, depth,
         std::min(panel_width, columns.end - column), panels);
    panels += panel_stride;
  }
}

void copy_rows(const std::byte* first, Index stride, Index rows, Index bytes, Rows target) {
  const auto each_row = [&](const auto& copy) {
    for (Index row = 0; row < rows; ++row) copy(target.at(row, 0).data, first + (row * stride));
  };
  if (stride == bytes && target.stride == bytes) {
    std::memcpy(target.data, first, static_cast<std::size_t>(rows * bytes));
  } else if (bytes > run_bytes) {
    each_row([=](std::byte* to, const std::byte* from) {
      std::memcpy(to, from, static_cast<std::size_t>(bytes));
    });
  } else if (stride == bytes && rows * bytes > 4 * run_bytes) {
    const ShortRuns runs(first, rows, bytes);
    for (Index row = 0; row < rows; ++row) store(target.at(row, 0).data, runs[row]);
  } else {
    each_row([=](std::byte* to, const std::byte* from) { store(to, load_few(from, bytes)); });
  }
}

Index transpose_short_columns(const std::byte* first, Type type, Index rows, Index columns,
                              Rows target) {
  return size_of(type) == 1 ? transpose_short_squares<Bytes>(first, rows, columns, target)
                            : transpose_short_squares<Halves>(first, rows, columns, target);
}

void transpose_few_rows(Rows source, Index rows, Index columns, Rows target) {
  constexpr Index side = 4;
  const auto move = [&]<Index Height>() __attribute__((always_inline)) {
    for (Index column = 0; column < columns; column += side) {
      for (Index next = 0; next < rows; next += side) {
        // The last square overlaps the one before.
        const Index row = std::min(next, rows - Height);
        Words square[side] = {};
        for (Index r = 0; r < Height; ++r)
          square[r] = Words(load(source.at(row + r, column * word_bytes).data, run_bytes));
        transpose_square(square);
#pragma GCC unroll 4
        for (Index c = 0; c < side; ++c) {
          if (column + c == columns) break;
          std::memcpy(target.at(column + c, row * word_bytes).data, &square[c],
                      Height * word_bytes);
        }
      }
    }
  };
  if (rows == 2) move.operator()<2>();
  if (rows == 3) move.operator()<3>();
  if (rows >= side) move.operator()<side>();
}

}  // namespace tilemul::cpu
