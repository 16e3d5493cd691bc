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
  for_each_part(block_rows, height, all, width, [&](Range down, Range across) {
    const Index first = std::max(across.begin * size, columns.begin);
    decode_rows(passes, blocks.values, down, across, compact);
    passes.spread({target.at(down.begin - block_rows.begin, (first - columns.begin) * element),
                   down.size(), std::min(across.end * size, columns.end) - first},
                  {size, first - (across.begin * size)}, compact);
  });
}

/// Applies `op` to decoded codes, with the element of each one's block.
[[gnu::noinline]] void apply_blocks(const Passes& passes, Op op, const Blocks& blocks, Range rows,
                                    Range columns, const Destination& target) {
  StackBuffer<4 * kibibyte> buffer;
  const Index stride = spread_stride(columns.size() * passes.element());
  const Index size = blocks.values.layout.row_stride == 0 ? rows.end : blocks.rows;
  const bool in_panels = target.panel_stride != passes.contiguous({}).panel_stride;
  const Index width = in_panels ? passes.main_columns : columns.size();
  for (Index row = rows.begin; row < rows.end;) {
    const Range down = rows.slice(row, (decltype(buffer)::size / stride * size) - (row % size));
    const Rows staged = stage_block_rows(passes, blocks, down, columns, buffer.rows(stride));
    // Rows that each have their own are one run.
    const Runs runs = size == 1 ? Runs{down.size(), 0} : Runs{size, row % size};
    for_each_run(down.size(), runs, [&](Index run, Range some) {
      for (Index column = 0; column < columns.size(); column += width) {
        const Strip strip{passes.at(target, row - rows.begin + some.begin, column).rows,
                          some.size(), std::min(width, columns.size() - column)};
        passes.apply(
            op, strip,
            {{staged.at(run, column * passes.element()).data, size == 1 ? staged.stride : 0}});
      }
    });
    row = down.end;
  }
}

/// Packed weights that are read across: their parameters suit whole vectors only before the turn.
[[gnu::noinline]] void decode_and_turn(const Passes& passes, const Operand& operand, Range rows,
                                       Range columns, const Destination& target) {
  constexpr Index width = 4 * panel_width;
  StackBuffer<16 * kibibyte> buffer;
  const Rows values = buffer.rows(decltype(buffer)::size / width);
  const Index element = passes.element();
  const Operand stored{operand.transposed(), operand.zero_point.transposed(),
                       operand.scale.transposed()};
  const Range whole{round_down(rows.begin, panel_width), rows.end};
  for_each_part(whole, values.stride / element, columns, width, [&](Range read, Range across) {
    const Index first = std::max(read.begin, rows.begin);
    decode_values(passes, stored, across, read, passes.contiguous(values));
    passes.decoder(passes.native())(
        {values.at(0, (first - read.begin) * element).data, element, values.stride,
         read.end - first, across.size(),
         passes.at(target, first - rows.begin, across.begin - columns.begin)});
  });
}

}  // namespace

Blocks blocks_of(const Problem& problem, const Argument& argument, const Pointers& item) {
  if (!argument) return {};
  if (!argument.is_tensor()) return blocks_of(&argument.number);
  const AttributeTensor& attribute = problem.attributes.tensor(argument);
  return {source_of(problem.address(attribute, item), attribute), attribute.block_rows,
          attribute.block_columns};
}

void decode_values(const Passes& passes, const Operand& operand, Range rows, Range columns,
                   const Destination& target) {
  if (!operand.zero_point && !operand.scale) {
    decode(passes, operand, rows, columns, target);
    return;
  }
  if (operand.layout.layout == Layout::row_panels) {
    decode_and_turn(passes, operand, rows, columns, target);
    return;
  }
  // A piece is still in L1 when its parameters are applied.
  const Index area = 16 * kibibyte / passes.element();
  const Index width = rows.size() <= 16 ? area / 16 : 64;
  for_each_part(columns, width, rows, area / width, [&](Range across, Range down) {
    const Destination piece =
        passes.at(target, down.begin - rows.begin, across.begin - columns.begin);
    decode(passes, operand, down, across, piece);
    if (operand.zero_point) apply_blocks(passes, Op::sub, operand.zero_point, down, across, piece);
    if (operand.scale) apply_blocks(passes, Op::mul, operand.scale, down, across, piece);
  });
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
