// Words that lie along K are transposed as floats, and rows are interleaved by a `WordPacker`.
#include "cpu/stage/repack.hpp"

#include <algorithm>
#include <cstring>

#include "base/bytes.hpp"
#include "cpu/kernels/packing.hpp"
#include "cpu/stage/pack.hpp"

namespace tilemul::cpu {
namespace {

/// Makes a word of the last `bytes` of each column of whole panels, by reading further back.
void pack_tails(const std::byte* ends, Index stride, Index bytes, Index panels, Rows target) {
  const auto unwanted = static_cast<unsigned>(8 * (word_bytes - bytes));
  for (Index panel = 0; panel < panels; ++panel) {
#pragma GCC unroll 4
    for (Index lane = 0; lane < panel_width; ++lane, ends += stride) {
      const std::uint32_t word = read<std::uint32_t>(ends - word_bytes) >> unwanted;
      std::memcpy(target.at(panel, lane * word_bytes).data, &word, sizeof word);
    }
  }
}

}  // namespace

void pack_words(const Passes& passes, const Source& source, Range rows, Range columns,
                Rows panels) {
  const MatrixLayout& layout = source.layout;
  const Index size = size_of(layout.type);
  const Index words = traits(layout.type).bits < 8 ? 0 : rows.size() * size / word_bytes;
  const Index tail_bytes = (rows.size() * size) - (words * word_bytes);
  const Rows tails = panels.at(0, words * word_row_bytes);
  const std::byte* const first = source.at(rows.begin, columns.begin);
  if (layout.columns_contiguous() && words >= 4) {
    const Index whole = columns.size() / panel_width;
    passes.decoder(Encoding::f32)({.source = first,
                                   .row_stride = word_bytes,
                                   .column_stride = layout.column_stride,
                                   .rows = words,
                                   .columns = whole * panel_width,
                                   .target = {{panels.data, word_row_bytes}, panels.stride},
                                   .packs = true});
    if (tail_bytes > 0)
      pack_tails(first + (rows.size() * size), layout.column_stride, tail_bytes, whole, tails);
    columns.begin += whole * panel_width;
    panels = panels.at(whole, 0);
  } else if (layout.rows_contiguous() && words > 0 && !has_short_rows(layout, columns.size())) {
    passes.word_packers[static_cast<std::size_t>(size - 1)](
        {const_cast<std::byte*>(first), layout.row_stride}, words, columns.size(), panels);
    rows.begin = rows.end - (tail_bytes >> (size - 1));
    panels = tails;
  }
  if (!rows.empty() && !columns.empty()) pack_words(source.data, layout, rows, columns, panels);
}

void transpose_codes(const Passes& passes, const Source& source, Range rows, Range columns,
                     Rows target) {
  constexpr Index height = 4 * panel_width;
  constexpr Index words = 2 * panel_width;
  StackBuffer<height * words * word_bytes> buffer;
  const Rows panels = buffer.rows(words * word_row_bytes);
  const Index size = size_of(source.layout.type);
  const Index depth = words * word_bytes >> (size - 1);
  // Any other stride is whole cache lines.
  const bool rows_touch = target.stride < cache_line;
  if (!rows_touch && rows.size() <= most_short_rows &&
      source.layout.column_stride == rows.size() * size) {
    // The rest must start at a whole vector, or its last one could pass the end of a row.
    const Index done =
        round_down(transpose_short_columns(source.at(rows.begin, columns.begin), source.layout.type,
                                           rows.size(), columns.size(), target),
                   cache_line >> (size - 1));
    columns.begin += done;
    target.data += done * size;
  }
  // A few columns at a time, so that their cache lines last until all of them have been used.
  for_each_part(columns, depth, rows, height, [&](Range across, Range down) {
    pack_words(passes, source.transposed(), across, down, panels);
    for (Index row = down.begin; row < down.end; row += panel_width) {
      std::byte* const panel = panels.at((row - down.begin) / panel_width, 0).data;
      const Rows own = target.at(row - rows.begin, (across.begin - columns.begin) * size);
      if (target.stride == word_bytes) {
        std::memcpy(own.data, panel, word_row_bytes);
      } else if (rows_touch) {
        passes.interleaver(target.stride / word_bytes)({panel, word_row_bytes}, panel_width,
                                                       own.data);
      } else {
        passes.decoder(Encoding::f32)(
            {panel, word_bytes, word_row_bytes, std::min(panel_width, down.end - row),
             ceil_div(across.size() * size, word_bytes), passes.contiguous(own)});
      }
    }
  });
}

}  // namespace tilemul::cpu
