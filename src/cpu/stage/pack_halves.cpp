// Gathering bf16 into the words of packed panels, which hold two k each.
#include "cpu/stage/pack.hpp"
#include "cpu/stage/word_moves.hpp"

namespace tilemul::cpu {
namespace moves {
namespace {

/// Two rows of whole panels.
void zip_rows(const std::byte* codes, Index row_stride, Index columns, std::byte* target,
              Index panel_stride) {
  for (const std::byte* const end = codes + (2 * columns); codes != end;
       codes += 2 * run_bytes, target += panel_stride) {
    const std::array even{Halves(load_ahead(codes, 8 * row_stride, run_bytes)),
                          Halves(load(codes + run_bytes, run_bytes))};
    const std::array odd{Halves(load_ahead(codes + row_stride, 8 * row_stride, run_bytes)),
                         Halves(load(codes + row_stride + run_bytes, run_bytes))};
    store(target, zip_low(even[0], odd[0]));
    store(target + run_bytes, zip_high(even[0], odd[0]));
    store(target + (2 * run_bytes), zip_low(even[1], odd[1]));
    store(target + (3 * run_bytes), zip_high(even[1], odd[1]));
  }
}

/// False if neither the rows nor the columns are contiguous.
bool pack_contiguous_halves(const std::byte* first, const MatrixLayout& layout, Index depth,
                            Index columns, std::byte* panels, Index panel_stride) {
  constexpr Index run = run_bytes / 2;
  const Index row_stride = layout.row_stride;
  const Index column_stride = layout.column_stride;
  if (layout.columns_contiguous()) {
    transpose_columns<16>(depth, columns, panels, panel_stride,
                          [=](Index column, Index k, Index count) {
                            return load_ahead(first + (column * column_stride) + (2 * k),
                                              4 * column_stride, 2 * count);
                          });
    return true;
  }
  if (!layout.rows_contiguous()) return false;
  for (Index k = 0; k < depth; k += 2, first += 2 * row_stride, panels += word_row_bytes) {
    const Index whole = k + 1 < depth ? round_down(columns, panel_width) : 0;
    zip_rows(first, row_stride, whole, panels, panel_stride);
    for (Index column = whole; column < round_up(columns, panel_width); column += run) {
      const Index bytes = 2 * std::clamp<Index>(columns - column, 0, run);
      const std::byte* const codes = first + (2 * column);
      const auto even = Halves(load_ahead(codes, 8 * row_stride, bytes));
      const auto odd =
          Halves(k + 1 < depth ? load_ahead(codes + row_stride, 8 * row_stride, bytes) : Bytes{});
      std::byte* const target =
          panels + (column / panel_width * panel_stride) + (column % panel_width * word_bytes);
      store(target, zip_low(even, odd));
      store(target + run_bytes, zip_high(even, odd));
    }
  }
  return true;
}

void gather_halves(const std::byte* data, const MatrixLayout& layout, Range rows, Range columns,
                   std::byte* panels, Index panel_stride) {
  transpose_columns<16>(
      rows.size(), columns.size(), panels, panel_stride, [&](Index column, Index k, Index count) {
        std::array<std::byte, run_bytes> codes{};
        for (Index lane = 0; lane < count; ++lane) {
          std::copy_n(data + layout.offset(rows.begin + k + lane, columns.begin + column), 2,
                      &codes[static_cast<std::size_t>(2 * lane)]);
        }
        return __builtin_bit_cast(Bytes, codes);
      });
}

}  // namespace
}  // namespace moves

void pack_halves(const std::byte* data, const MatrixLayout& layout, Range rows, Range columns,
                 std::byte* panels, Index panel_stride) {
  if (layout.layout == Layout::column_panels) {
    const auto bytes = static_cast<std::size_t>(ceil_div(rows.size(), 2) * word_row_bytes);
    for (Index column = columns.begin; column < columns.end;
         column += panel_width, panels += panel_stride) {
      std::memcpy(panels, data + layout.offset(rows.begin, column), bytes);
    }
    return;
  }
  moves::for_each_packed_block<16>(
      layout, rows, columns, {panels, panel_stride},
      [&](Range down, Range across, std::byte* target) {
        if (!moves::pack_contiguous_halves(data + layout.offset(down.begin, across.begin),
                                           layout.within_block(), down.size(), across.size(),
                                           target, panel_stride)) {
          moves::gather_halves(data, layout, down, across, target, panel_stride);
        }
      });
}

}  // namespace tilemul::cpu
