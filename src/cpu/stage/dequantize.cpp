// Staging scales and zero points, and applying them to decoded codes.
#include "cpu/stage/dequantize.hpp"

#include <algorithm>
#include <cstring>

namespace tilemul::cpu {
namespace {

/// Decodes a few blocks at a time, and repeats each over its columns.
[[gnu::noinline]] void spread_blocks(const Passes& passes, const Blocks& blocks, Range block_rows,
                                     Range columns, Rows target) {
  constexpr Index height = 8;
  constexpr Index width = 32;
  // Blocks that start anywhere need the widest vector to spare.
  StackBuffer<height * spread_stride(width * sizeof(double))> buffer;
  const Index element = passes.element();
  const Rows compact = buffer.rows(spread_stride(width * element));
  const Index size = blocks.values.layout.column_stride == 0 ? columns.end : blocks.columns;
  const Range all = blocks_touched(columns, size);
  for (Index row = block_rows.begin; row < block_rows.end; row += height) {
    const Range down = block_rows.slice(row, height);
    for (Index block = all.begin; block < all.end; block += width) {
      const Range across = all.slice(block, width);
      const Index first = std::max(block * size, columns.begin);
      decode_rows(passes, blocks.values, down, across, compact);
      passes.spread({target.at(row - block_rows.begin, (first - columns.begin) * element),
                     down.size(), std::min(across.end * size, columns.end) - first},
                    {size, first - (block * size)}, compact);
    }
  }
}

/// How many rows share their scale and zero point; zero if all do.
Index shared_rows(const Operand& operand) {
  for (const Blocks* blocks : {&operand.scale, &operand.zero_point}) {
    if (*blocks && blocks->values.layout.row_stride != 0) return blocks->rows;
  }
  return 0;
}

/// The two parameters are applied together only if their rows change together.
bool rows_agree(const Blocks& first, const Blocks& second) {
  return !first || !second || first.values.layout.row_stride == 0 ||
         second.values.layout.row_stride == 0 || first.rows == second.rows;
}

using ParameterBuffer = StackBuffer<4 * kibibyte>;

[[gnu::noinline]] void dequantize(const Passes& passes, const Operand& operand, Range rows,
                                  Range columns, const Destination& target) {
  ParameterBuffer zero_point_buffer;
  ParameterBuffer scale_buffer;
  const Index stride = spread_stride(columns.size() * passes.element());
  const Index shared = shared_rows(operand);
  const Index size = shared == 0 ? rows.end : shared;
  const bool in_panels = target.panel_stride != passes.contiguous({}).panel_stride;
  const Index width = in_panels ? passes.tile_columns : columns.size();
  for (Index row = rows.begin; row < rows.end;) {
    const Runs runs{size, row % size};
    const Range down = rows.slice(row, (ParameterBuffer::size / stride * size) - runs.skipped);
    const auto staged = [&](const Blocks& blocks, ParameterBuffer& buffer) {
      return blocks ? stage_block_rows(passes, blocks, down, columns, buffer.rows(stride)) : Rows{};
    };
    const Rows zero_points = staged(operand.zero_point, zero_point_buffer);
    const Rows scales = staged(operand.scale, scale_buffer);
    for (Index column = 0; column < columns.size(); column += width) {
      const auto from_column = [&](Rows buffer) {
        return buffer.data == nullptr ? buffer : buffer.at(0, column * passes.element());
      };
      passes.dequantize({passes.at(target, row - rows.begin, column).rows, down.size(),
                         std::min(width, columns.size() - column)},
                        runs, from_column(zero_points), from_column(scales));
    }
    row = down.end;
  }
}

}  // namespace

Blocks blocks_of(const Problem& problem, const Argument& argument, const Pointers& item) {
  if (!argument) return {};
  if (!argument.is_tensor()) return blocks_of(&argument.number);
  const AttributeTensor& attribute = problem.attributes.tensor(argument);
  return {source_of(problem.address(attribute, item), attribute), attribute.block_rows,
          attribute.block_columns};
}

void decode_scaled_operand(const Passes& passes, const Problem& problem, Role role,
                           const Pointers& item, Range rows, Range columns,
                           const Destination& target) {
  const Scaling& scaling = role == Role::a ? problem.attributes.a : problem.attributes.b;
  decode_values(passes,
                {source_of(problem, role, item), blocks_of(problem, scaling.zero_point, item),
                 scaling.scale_varies ? blocks_of(problem, scaling.scale, item) : Blocks{}},
                rows, columns, target);
}

void decode_values(const Passes& passes, const Operand& operand, Range rows, Range columns,
                   const Destination& target) {
  if (!operand.zero_point && !operand.scale) {
    decode(passes, operand, rows, columns, target);
    return;
  }
  // A piece is still in L1 when its parameters are applied.
  const Index area = 16 * kibibyte / passes.element();
  const Index width = rows.size() <= 16 ? area / 16 : 64;
  const Index height = area / width;
  for (Index column = columns.begin; column < columns.end; column += width) {
    const Range across = columns.slice(column, width);
    for (Index row = rows.begin; row < rows.end; row += height) {
      const Range down = rows.slice(row, height);
      const Destination piece = passes.at(target, row - rows.begin, column - columns.begin);
      decode(passes, operand, down, across, piece);
      if (rows_agree(operand.zero_point, operand.scale)) {
        dequantize(passes, operand, down, across, piece);
      } else {
        dequantize(passes, {Source(operand), operand.zero_point, {}}, down, across, piece);
        dequantize(passes, {Source(operand), {}, operand.scale}, down, across, piece);
      }
    }
  }
}

Rows stage_block_rows(const Passes& passes, const Blocks& blocks, Range rows, Range columns,
                      Rows target) {
  const MatrixLayout& layout = blocks.values.layout;
  const Range block_rows = layout.row_stride == 0 ? Range{0, 1} : blocks_touched(rows, blocks.rows);
  if (blocks.columns == 1 && layout.column_stride != 0) {
    decode_rows(passes, blocks.values, block_rows, columns, target);
  } else {
    spread_blocks(passes, blocks, block_rows, columns, target);
  }
  return {target.data, layout.row_stride == 0 ? 0 : target.stride};
}

Rows stage_elements(const Passes& passes, const Blocks& blocks, Range rows, Range columns,
                    Rows target) {
  const Rows staged = stage_block_rows(passes, blocks, rows, columns, target);
  if (staged.stride == 0 || blocks.rows == 1) return staged;
  // From the last row up, so that no block's row is overwritten before it has been copied.
  const auto bytes =
      static_cast<std::size_t>(round_up(columns.size(), passes.lanes) * passes.element());
  for (Index row = rows.end - 1; row > rows.begin; --row) {
    const Index block = (row / blocks.rows) - (rows.begin / blocks.rows);
    std::memmove(target.at(row - rows.begin, 0).data, target.at(block, 0).data, bytes);
  }
  return target;
}

}  // namespace tilemul::cpu
