// Staging: picks the decoder calls for a block of a strided or packed operand.
#include "cpu/stage.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace tilemul::cpu {
namespace {

struct Target {
  Rows rows;
  Index panel_stride;

  [[nodiscard]] Rows at(const KernelSet& set, Index row, Index column) const {
    const Index width = set.tile_columns();
    return rows.at(row, (column / width * panel_stride) + (column % width * set.element()));
  }
};

/// Columns from the start of one packed panel.
void decode_panel(const KernelSet& set, const Source& source, Range depth, Range columns,
                  Rows target, Index target_panel_stride) {
  const Index element = size_of(source.layout.type);
  const Index stride = source.layout.row_stride;
  // A panel is padded, so its last vector can be read whole.
  const Index width = round_up(columns.size(), set.lanes);
  if (traits(source.layout.type).interleave == 1) {
    set.decoder(source.encoding)({source.at(depth.begin, columns.begin), stride, element,
                                  depth.size(), width, target, target_panel_stride});
    return;
  }
  // The even k and the odd k are each a plain matrix of pairs.
  for (Index k = depth.begin; k < std::min(depth.end, depth.begin + 2); ++k) {
    set.decoder(k % 2 == 0 ? Encoding::bf16_even : Encoding::bf16_odd)(
        {source.at(round_down(k, 2), columns.begin), 2 * stride, 2 * element,
         ceil_div(depth.end - k, 2), width,
         Rows{target.at(k - depth.begin, 0).data, 2 * target.stride}, target_panel_stride});
  }
}

/// A packed operand whose panels run down the target's rows, as for a packed A.
void stage_transposed_panels(const KernelSet& set, const Source& source, Range rows, Range columns,
                             const Target& target) {
  const Source packed{source.data, source.layout.transposed(), source.encoding};
  const Index element = set.element();
  alignas(cache_line) std::array<std::byte, panel_depth_unit * panel_width * sizeof(double)> buffer;
  const Rows decoded{buffer.data(), panel_width * element};
  for (Index row = rows.begin; row < rows.end;) {
    const Index panel = round_down(row, panel_width);
    const Index count = std::min(rows.end, panel + panel_width) - row;
    for (Index column = columns.begin; column < columns.end; column += panel_depth_unit) {
      const Range depth = columns.slice(column, panel_depth_unit);
      decode_panel(set, packed, depth, {panel, panel + panel_width}, decoded,
                   set.tile_columns() * element);
      set.decoder(set.native())({decoded.at(0, (row - panel) * element).data, element,
                                 decoded.stride, count, depth.size(),
                                 target.at(set, row - rows.begin, column - columns.begin),
                                 target.panel_stride});
    }
    row += count;
  }
}

/// A packed operand whose panels lie across the target, as for a packed B.
void stage_upright_panels(const KernelSet& set, const Source& source, Range rows, Range columns,
                          const Target& target) {
  for (Index column = columns.begin; column < columns.end; column += panel_width) {
    decode_panel(set, source, rows, columns.slice(column, panel_width),
                 target.at(set, 0, column - columns.begin), target.panel_stride);
  }
}

void stage(const KernelSet& set, const Source& source, Range rows, Range columns,
           const Target& target) {
  const MatrixLayout& layout = source.layout;
  if (layout.layout == Layout::column_panels) {
    stage_upright_panels(set, source, rows, columns, target);
  } else if (layout.layout == Layout::row_panels) {
    stage_transposed_panels(set, source, rows, columns, target);
  } else {
    set.decoder(source.encoding)({source.at(rows.begin, columns.begin), layout.row_stride,
                                  layout.column_stride, rows.size(), columns.size(), target.rows,
                                  target.panel_stride});
  }
}

}  // namespace

void stage_rows(const KernelSet& set, const Source& source, Range rows, Range columns,
                Rows target) {
  stage(set, source, rows, columns, {target, set.tile_columns() * set.element()});
}

void stage_panels(const KernelSet& set, const Source& source, Range rows, Range columns,
                  std::byte* target, Index panel_stride) {
  stage(set, source, rows, columns, {{target, set.tile_columns() * set.element()}, panel_stride});
}

Region region_of(const Source& source, Range rows, Range columns) {
  const MatrixLayout& layout = source.layout;
  const bool by_columns = layout.layout == Layout::strided
                              ? std::abs(layout.row_stride) < std::abs(layout.column_stride)
                              : layout.layout == Layout::row_panels;
  if (by_columns)
    return region_of({source.data, layout.transposed(), source.encoding}, columns, rows);
  if (layout.layout == Layout::column_panels) {
    const Index first = round_down(columns.begin, panel_width);
    return {source.at(rows.begin, first), ceil_div(columns.end - first, panel_width),
            rows.size() * layout.row_stride, layout.column_stride};
  }
  const Index step = std::abs(layout.column_stride);
  if (step == 0 || step > cache_line) return {};
  const std::byte* first =
      source.at(rows.begin, layout.column_stride < 0 ? columns.end - 1 : columns.begin);
  const Index run_bytes = columns.size() * step;
  // Rows that nearly touch are one run.
  if (layout.row_stride > 0 && layout.row_stride < run_bytes + cache_line) {
    return {first, 1, ((rows.size() - 1) * layout.row_stride) + run_bytes, 0};
  }
  return {first, rows.size(), run_bytes, layout.row_stride};
}

}  // namespace tilemul::cpu
