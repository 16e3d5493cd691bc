// Gathering narrow codes into the words of packed panels. Only bits are moved.
#include "cpu/stage/pack.hpp"
#include "cpu/stage/word_moves.hpp"

namespace tilemul::cpu {
namespace moves {
namespace {

Bytes join_nibbles(Bytes low, Bytes high) {
  return (low & 0x0FU) | (Bytes(Halves(high) << 4U) & 0xF0U);
}

/// `row(k, first, count)` gives a byte for each of up to 16 codes of one row.
template <int Bits, class Row>
[[gnu::flatten]] void interleave_rows(Index depth, Index columns, std::byte* panels,
                                      Index panel_stride, const Row& row) {
  constexpr Index word_depth = 8 * word_bytes / Bits;
  const auto word_row = [&](Index k, Index column, Index rows, Index count, std::byte* target) {
    const auto codes = [&](Index d) { return d < rows ? row(k + d, column, count) : Bytes{}; };
    const auto byte = [&](Index b) {
      return Bits == 8 ? codes(b) : join_nibbles(codes(2 * b), codes((2 * b) + 1));
    };
    const std::array bytes{byte(0), byte(1), byte(2), byte(3)};
    const std::array first{Halves(zip_low(bytes[0], bytes[1])),
                           Halves(zip_high(bytes[0], bytes[1]))};
    const std::array last{Halves(zip_low(bytes[2], bytes[3])),
                          Halves(zip_high(bytes[2], bytes[3]))};
    store(target, zip_low(first[0], last[0]));
    store(target + run_bytes, zip_high(first[0], last[0]));
    store(target + (2 * run_bytes), zip_low(first[1], last[1]));
    store(target + (3 * run_bytes), zip_high(first[1], last[1]));
  };
  for (Index k = 0; k < depth; k += word_depth, panels += word_row_bytes) {
    std::byte* target = panels;
    Index column = 0;
    for (; k + word_depth <= depth && column + panel_width <= columns; column += panel_width) {
      word_row(k, column, word_depth, panel_width, target);
      target += panel_stride;
    }
    for (; column < columns; column += panel_width, target += panel_stride) {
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

/// False if neither the rows nor the columns are contiguous.
template <int Bits>
bool pack_contiguous(const std::byte* first, const MatrixLayout& layout, Index depth, Index columns,
                     std::byte* panels, Index panel_stride) {
  const Index row_stride = layout.row_stride;
  const Index column_stride = layout.column_stride;
  const auto by_rows = [&](const auto& row) {
    interleave_rows<Bits>(depth, columns, panels, panel_stride, row);
    return true;
  };
  const auto by_columns = [&](const auto& run) {
    transpose_columns<Bits>(depth, columns, panels, panel_stride, run);
    return true;
  };
  if (layout.rows_contiguous() && (columns > 1 || !layout.columns_contiguous())) {
    return by_rows([=](Index k, Index column, Index count) {
      return load_ahead(first + (k * row_stride) + column, 8 * row_stride, count);
    });
  }
  if (layout.columns_contiguous()) {
    return by_columns([=](Index column, Index k, Index count) {
      const std::byte* const codes = first + (column * column_stride) + k;
      const Bytes low = load_ahead(codes, 4 * column_stride, std::min(count, run_bytes));
      if constexpr (Bits == 8) return low;
      const Bytes high = count > run_bytes ? load(codes + run_bytes, count - run_bytes) : Bytes{};
      return join_nibbles(__builtin_shufflevector(low, high, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20,
                                                  22, 24, 26, 28, 30),
                          __builtin_shufflevector(low, high, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21,
                                                  23, 25, 27, 29, 31));
    });
  }
  if constexpr (Bits == 4) {
    if (layout.layout == Layout::column_pairs) {
      return by_rows([=](Index k, Index column, Index count) {
        const Bytes pairs = load_pairs(first + (k * row_stride) + (column / 2), count);
        return zip_low(pairs, Bytes(Halves(pairs) >> 4U));
      });
    }
    if (layout.layout == Layout::row_pairs) {
      return by_columns([=](Index column, Index k, Index count) {
        const std::byte* const pairs = first + (column * column_stride) + (k / 2);
        prefetch<Into::l2>(reinterpret_cast<std::intptr_t>(pairs) + (4 * column_stride));
        return load_pairs(pairs, count);
      });
    }
  }
  return false;
}

template <int Bits>
void gather(const std::byte* data, const MatrixLayout& layout, Range rows, Range columns,
            std::byte* panels, Index panel_stride) {
  interleave_rows<Bits>(
      rows.size(), columns.size(), panels, panel_stride, [&](Index k, Index column, Index count) {
        std::array<std::byte, run_bytes> codes{};
        for (Index lane = 0; lane < count; ++lane) {
          const Place place = layout.place(rows.begin + k, columns.begin + column + lane);
          codes[static_cast<std::size_t>(lane)] = data[place.byte] >> place.shift;
        }
        return __builtin_bit_cast(Bytes, codes);
      });
}

template <int Bits>
void pack_codes(const std::byte* data, const MatrixLayout& layout, Range rows, Range columns,
                std::byte* panels, Index panel_stride) {
  if (cuts_columns(layout.layout) && columns.begin % panel_width != 0) {
    gather<Bits>(data, layout, rows, columns, panels, panel_stride);
    return;
  }
  for_each_packed_block<Bits>(
      layout, rows, columns, {panels, panel_stride},
      [&](Range down, Range across, std::byte* target) {
        if (!pack_contiguous<Bits>(data + layout.offset(down.begin, across.begin),
                                   layout.within_block(), down.size(), across.size(), target,
                                   panel_stride)) {
          gather<Bits>(data, layout, down, across, target, panel_stride);
        }
      });
}

}  // namespace
}  // namespace moves

void pack_words(const std::byte* data, const MatrixLayout& layout, Range rows, Range columns,
                std::byte* panels, Index panel_stride) {
  if (traits(layout.type).bits == 16) {
    pack_halves(data, layout, rows, columns, panels, panel_stride);
  } else if (traits(layout.type).bits == 8) {
    moves::pack_codes<8>(data, layout, rows, columns, panels, panel_stride);
  } else {
    moves::pack_codes<4>(data, layout, rows, columns, panels, panel_stride);
  }
}

}  // namespace tilemul::cpu
