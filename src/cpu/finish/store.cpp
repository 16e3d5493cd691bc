// Converting a strip of values, and writing it to a matrix.
#include "cpu/finish/store.hpp"

#include <array>
#include <cstring>

namespace tilemul::cpu {
namespace {

void store_pairs(Encoder encoder, const Strip& strip, Index element, std::byte* target,
                 const MatrixLayout& layout, bool clears_last_half) {
  constexpr Index run = 256;
  std::array<std::byte, run> codes;
  for_each_part({0, strip.rows}, 1, {0, strip.columns}, run, [&](Range row, Range columns) {
    const Index count = columns.size();
    encoder({strip.values.at(row.begin, columns.begin * element), 1, count}, codes.data(), 0, 1);
    std::byte* const pairs = target + layout.offset(row.begin, columns.begin);
    for (Index pair = 0; pair < count / 2; ++pair)
      pairs[pair] = codes[2 * pair] | (codes[(2 * pair) + 1] << 4U);
    if (count % 2 == 0) return;
    std::byte& last = pairs[count / 2];
    last = codes[count - 1] | (clears_last_half ? std::byte{0} : last & std::byte{0xF0});
  });
}

/// Clears the padding to the right of and below a part of one block of an NZ matrix.
void clear_padding(const Sink& sink, Range rows, Range columns) {
  const MatrixLayout& layout = sink.layout;
  const Index bits = traits(layout.type).bits;
  const Index first_column = round_down(columns.begin, block_width(layout.type, layout.layout));
  std::byte* const block = sink.data + layout.offset(0, first_column);
  const auto clear = [&](Range down, Range bytes) {
    for (Index row = down.begin; row < down.end && !bytes.empty(); ++row) {
      std::memset(block + (row * fractal_bytes) + bytes.begin, 0,
                  static_cast<std::size_t>(bytes.size()));
    }
  };
  const Index used = ceil_div((columns.end - first_column) * bits, 8);
  const Index end = columns.end == sink.columns ? fractal_bytes : used;
  clear(rows, {used, end});
  if (rows.end == sink.rows) {
    clear({sink.rows, layout.column_stride / fractal_bytes},
          {(columns.begin - first_column) * bits / 8, end});
  }
}

}  // namespace

void store(const Passes& passes, Rows values, const Sink& sink, Range rows, Range columns) {
  const MatrixLayout& layout = sink.layout;
  const Encoder encoder = passes.encoder(sink.encoding);
  const MatrixLayout within = layout.within_block();
  for_each_fractal_block(layout, rows, columns, [&](Range down, Range across) {
    const Strip part{
        values.at(down.begin - rows.begin, (across.begin - columns.begin) * passes.element()),
        down.size(), across.size(), sink.saturate};
    std::byte* const target = sink.data + layout.offset(down.begin, across.begin);
    if (is_paired(within.layout)) {
      store_pairs(encoder, part, passes.element(), target, within, is_fractal(layout.layout));
    } else {
      encoder(part, target, within.row_stride, within.column_stride);
    }
    if (layout.layout == Layout::nz) clear_padding(sink, down, across);
    if (layout.layout == Layout::zn) clear_padding(sink.transposed(), across, down);
  });
}

}  // namespace tilemul::cpu
