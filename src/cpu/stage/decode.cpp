// Picks the decoder calls for a block. But for rows of bytes, narrow codes are decoded from packed
// words, so those that lie otherwise are packed first, a small piece at a time.
#include "cpu/stage/decode.hpp"

#include <algorithm>
#include <cstdlib>

#include "cpu/stage/pack.hpp"

namespace tilemul::cpu {
namespace {

using PieceBuffer = StackBuffer<4 * kibibyte>;

/// Calls `visit` for the columns up to the next panel's border, and for the rest.
template <class Visit>
void split_at_panel(Range columns, const Visit& visit) {
  const Index border = std::min(round_up(columns.begin, panel_width), columns.end);
  if (border > columns.begin) visit(Range{columns.begin, border});
  if (border < columns.end) visit(Range{border, columns.end});
}

/// Columns within one packed panel of a wide type. In bf16, the even k and the odd k are each a
/// plain matrix of pairs.
void decode_panel(const Passes& passes, const Source& source, Range depth, Range columns,
                  const Destination& target) {
  const Index step = traits(source.layout.type).interleave;
  for (Index k = depth.begin; k < std::min(depth.end, depth.begin + step); ++k) {
    const Encoding member = k % 2 == 0 ? Encoding::bf16_even : Encoding::bf16_odd;
    const Rows rows{target.rows.at(k - depth.begin, 0).data, step * target.rows.stride};
    // A panel is padded, so its last vector can be read whole.
    const Decode job{source.at(k & -step, columns.begin),    step * source.layout.row_stride,
                     step * size_of(source.layout.type),     ceil_div(depth.end - k, step),
                     round_up(columns.size(), passes.lanes), {rows, target.panel_stride}};
    passes.decoder(step == 1 ? source.encoding : member)(job);
  }
}

/// Decodes pieces that fit a buffer of `via`'s type, and then those into the target.
[[gnu::noinline]] void decode_in_two_steps(const Passes& passes, const Passes& via,
                                           const Source& source, bool transposes, Range rows,
                                           Range columns, const Destination& target) {
  PieceBuffer buffer;
  const Index element = via.element();
  const Index side = 2 * panel_width;
  const Index depth = PieceBuffer::size / side / element;
  const Rows decoded = buffer.rows(side * element);
  const auto move = [&](Range down, Range across, Index row_stride, Index column_stride,
                        Index skipped) {
    passes.decoder(via.native())(
        {decoded.at(0, skipped * element).data, row_stride, column_stride, down.size(),
         across.size(), passes.at(target, down.begin - rows.begin, across.begin - columns.begin)});
  };
  if (!transposes) {
    for_each_part(columns, side, rows, depth, [&](Range across, Range down) {
      decode_rows(via, source, down, across, decoded);
      move(down, across, decoded.stride, element, 0);
    });
    return;
  }
  const Range whole{round_down(rows.begin, panel_width), rows.end};
  for_each_part(whole, side, columns, depth, [&](Range read, Range across) {
    const Index first = std::max(read.begin, rows.begin);
    decode_rows(via, source.transposed(), across, read, decoded);
    move({first, read.end}, across, element, decoded.stride, first - read.begin);
  });
}

[[gnu::noinline]] void decode_narrow(const Passes& passes, const Source& source, Range rows,
                                     Range columns, const Destination& target) {
  const Traits& format = traits(source.layout.type);
  const Decoder decoder = passes.word_decoders[static_cast<std::size_t>(source.layout.type)];
  // A row that was not asked for is read only if it shares a word or a byte with one that was: the
  // source may be C, whose other rows another worker is writing.
  Range whole_words = rows;
  if (source.layout.layout == Layout::column_panels) whole_words.begin &= -Index{format.interleave};
  if (source.layout.layout == Layout::row_pairs) whole_words.begin &= -Index{2};
  const auto run = [&](const std::byte* words, Index panel_stride, Range down, Range across) {
    const Index first = std::max(down.begin, rows.begin);
    decoder({words, panel_width * word_bytes, panel_stride, down.end - first, across.size(),
             passes.at(target, first - rows.begin, across.begin - columns.begin), false,
             first - down.begin});
  };
  if (source.layout.layout == Layout::column_panels) {
    split_at_panel(columns, [&](Range across) {
      run(source.at(whole_words.begin, across.begin), source.layout.column_stride, whole_words,
          across);
    });
    return;
  }
  PieceBuffer words;
  // Up to a cache line of each column, and as many columns as then fit.
  const Index word_rows = std::min(ceil_div(whole_words.size(), format.interleave), panel_width);
  const Index panel_bytes = word_rows * panel_width * word_bytes;
  const auto decode_columns = [&](Range part) {
    const Index width =
        round_down(PieceBuffer::size / panel_bytes * panel_width, passes.main_columns);
    for_each_part(part, width, whole_words, word_rows * format.interleave,
                  [&](Range across, Range down) {
                    pack_words(source.data, source.layout, down, across, words.rows(panel_bytes));
                    run(words.bytes.data(), panel_bytes, down, across);
                  });
  };
  if (cuts_columns(source.layout.layout)) {
    split_at_panel(columns, decode_columns);
  } else {
    decode_columns(columns);
  }
}

[[gnu::noinline]] void decode_blocked(const Passes& passes, const Source& source, Range rows,
                                      Range columns, const Destination& target) {
  const MatrixLayout& layout = source.layout;
  const auto target_of = [&](Range down, Range across) {
    return passes.at(target, down.begin - rows.begin, across.begin - columns.begin);
  };
  if (layout.layout == Layout::column_panels) {
    for (Index column = columns.begin; column < columns.end;) {
      const Range across = columns.slice(column, panel_width - (column % panel_width));
      decode_panel(passes, source, rows, across, target_of(rows, across));
      column = across.end;
    }
    return;
  }
  const MatrixLayout within = layout.within_block();
  // A whole vector for a narrower block could run past the end of the target's row.
  const bool clips =
      layout.layout == Layout::nz && block_width(layout.type, layout.layout) < passes.lanes;
  for_each_fractal_block(layout, rows, columns, [&](Range down, Range across) {
    passes.decoder(source.encoding)({source.at(down.begin, across.begin), within.row_stride,
                                     within.column_stride, down.size(), across.size(),
                                     target_of(down, across), clips});
  });
}

}  // namespace

void decode(const Passes& passes, const Source& source, Range rows, Range columns,
            const Destination& target) {
  const MatrixLayout& layout = source.layout;
  if (is_narrow(layout.type)
          ? layout.rows_contiguous() && passes.decoder(source.encoding) != nullptr
          : layout.layout == Layout::strided) [[likely]] {
    passes.decoder(source.encoding)({source.at(rows.begin, columns.begin), layout.row_stride,
                                     layout.column_stride, rows.size(), columns.size(), target});
  } else if (rows.empty()) {
    return;
  } else if (layout.layout == Layout::row_panels) {
    decode_in_two_steps(passes, is_narrow(layout.type) ? *passes.f32 : passes, source, true, rows,
                        columns, target);
  } else if (!is_narrow(layout.type)) {
    decode_blocked(passes, source, rows, columns, target);
  } else if (passes.type == Type::f64) {
    decode_in_two_steps(passes, *passes.f32, source, false, rows, columns, target);
  } else if (layout.layout == Layout::zn) {
    for_each_fractal_block(layout, rows, columns, [&](Range down, Range /*across*/) {
      const Index first = round_down(down.begin, block_width(layout.type, layout.layout));
      decode_narrow(passes, source_of(source.at(first, 0), layout.within_block()),
                    {down.begin - first, down.end - first}, columns,
                    passes.at(target, down.begin - rows.begin, 0));
    });
  } else {
    decode_narrow(passes, source, rows, columns, target);
  }
}

Region region_of(const Source& source, Range rows, Range columns) {
  const MatrixLayout& layout = source.layout;
  const bool by_columns = layout.layout == Layout::strided
                              ? std::abs(layout.row_stride) < std::abs(layout.column_stride)
                              : !cuts_columns(layout.layout);
  if (by_columns) return region_of(source.transposed(), columns, rows);
  const Index width = block_width(layout.type, layout.layout);
  if (width > 2) {
    const Index first = columns.begin & -width;
    return {source.at(rows.begin, first), ceil_div(columns.end - first, width),
            rows.size() * layout.row_stride, layout.column_stride};
  }
  const Index step = std::abs(layout.column_stride);
  if (step == 0 || step > cache_line) return {};
  const std::byte* first =
      source.at(rows.begin, layout.column_stride < 0 ? columns.end - 1 : columns.begin);
  const Index run_bytes = (width == 2 ? ceil_div(columns.size(), 2) : columns.size()) * step;
  // Rows that nearly touch are one run.
  if (layout.row_stride > 0 && layout.row_stride < run_bytes + cache_line) {
    return {first, 1, ((rows.size() - 1) * layout.row_stride) + run_bytes, 0};
  }
  return {first, rows.size(), run_bytes, layout.row_stride};
}

}  // namespace tilemul::cpu
