// Copies of some blocks, joined along K into one operand.
#include "api/joined_blocks.hpp"

#include <cstring>

#include "cpu/ops/convert.hpp"
#include "cpu/stage/decode.hpp"
#include "format/view_internals.hpp"

namespace tilemul {

JoinedBlocks::JoinedBlocks(const ConstView& block, Index count)
    : block_(block),
      count_(count),
      depth_(block.shape()[0]),
      columns_(block.shape()[1]),
      from_(matrix_of(block)),
      to_(from_) {
  const Index size = size_of(from_.type);
  const Index all = count * depth_;
  if (from_.layout == Layout::column_panels && depth_ % traits(from_.type).interleave == 0) {
    to_.column_stride = round_up(all, panel_depth_unit) * to_.row_stride;
    bytes_ = ceil_div(columns_, panel_width) * to_.column_stride;
  } else if (runs_down_columns(from_)) {
    to_ = {from_.type, Layout::strided, size, cpu::padded_stride(all * size)};
    bytes_ = columns_ * to_.column_stride;
  } else {
    to_ = {from_.type, Layout::strided, columns_ * size, size};
    bytes_ = round_up(all * to_.row_stride, cpu::cache_line);
  }
}

ConstView JoinedBlocks::view(const std::byte* memory) const {
  return ViewInternals::make(memory, to_.type, {count_ * depth_, columns_},
                             {to_.row_stride, to_.column_stride}, to_.layout);
}

void JoinedBlocks::copy(const cpu::Isa& isa, const std::byte* first,
                        const cpu::BlockOffsets& offsets, std::byte* memory) const {
  if (bytes_ == 0) return;
  const bool in_panels = to_.layout == Layout::column_panels;
  const Index panels = ceil_div(columns_, panel_width);
  for (Index block = 0; block < count_; ++block) {
    const std::byte* const source = first + offsets[block];
    std::byte* const target = memory + (block * depth_ * to_.row_stride);
    const auto copy_runs = [&](Index runs, Index length, Index MatrixLayout::* stride) {
      for (Index run = 0; run < runs; ++run) {
        std::memcpy(target + (run * to_.*stride), source + (run * from_.*stride),
                    static_cast<std::size_t>(length));
      }
    };
    if (in_panels || (from_.columns_contiguous() && to_.columns_contiguous())) {
      copy_runs(in_panels ? panels : columns_, depth_ * to_.row_stride,
                &MatrixLayout::column_stride);
    } else if (from_.rows_contiguous() && to_.rows_contiguous()) {
      copy_runs(depth_, columns_ * to_.column_stride, &MatrixLayout::row_stride);
    } else {
      cpu::convert(
          isa, ViewInternals::moved(block_, source),
          View(target, to_.type, block_.shape(), ByteStrides({to_.row_stride, to_.column_stride})),
          {.executor = &serial_executor()});
    }
  }
  const Index used = count_ * depth_ * to_.row_stride;
  for (Index panel = 0; in_panels && panel < panels; ++panel) {
    std::memset(memory + (panel * to_.column_stride) + used, 0,
                static_cast<std::size_t>(to_.column_stride - used));
  }
}

}  // namespace tilemul
