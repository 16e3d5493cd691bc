// A view read as [..., rows, columns], of which either of the last two axes may be missing.
#pragma once

#include <algorithm>

#include "base/text.hpp"
#include "problem/attributes.hpp"

namespace tilemul {

class Axes {
 public:
  Axes(const ConstView& view, bool has_rows, bool has_columns)
      : Axes(view, view.rank(), has_rows, has_columns) {}
  Axes(const ConstView& view, int rank, bool has_rows, bool has_columns)
      : view_(view),
        column_axis_(has_columns ? rank - 1 : -1),
        row_axis_(has_rows ? rank - 1 - int{has_columns} : -1),
        batch_rank_(rank - int{has_rows} - int{has_columns}) {}

  [[nodiscard]] Index rows() const { return size(row_axis_); }
  [[nodiscard]] Index columns() const { return size(column_axis_); }
  [[nodiscard]] int batch_rank() const { return batch_rank_; }
  [[nodiscard]] Index batch_size(int from_inner) const { return size(batch_axis(from_inner)); }
  [[nodiscard]] Index batch_stride(int from_inner) const { return stride(batch_axis(from_inner)); }

  /// The tensor, broadcast to `row_count` x `column_count`.
  [[gnu::always_inline]] void describe(Tensor& tensor, Index row_count, Index column_count) const {
    tensor.type = view_.type();
    tensor.layout = view_.layout();
    if (tensor.layout != Layout::strided) [[unlikely]] {
      Axes(*this).describe_blocks(tensor, row_count, column_count);
      return;
    }
    const Index element = size_of(tensor.type);
    tensor.row_stride = row_count == 1 ? element : stride(row_axis_);
    tensor.column_stride = column_count == 1 ? element : stride(column_axis_);
    tensor.extent = {0, element};
    for (int axis = 0; axis < batch_rank_; ++axis) stretch(tensor.extent, size(axis), stride(axis));
    stretch(tensor.extent, row_count, tensor.row_stride);
    stretch(tensor.extent, column_count, tensor.column_stride);
  }

 private:
  [[nodiscard]] int batch_axis(int from_inner) const { return batch_rank_ - 1 - from_inner; }
  [[nodiscard]] Index size(int axis) const { return axis < 0 ? 1 : view_.shape()[axis]; }
  [[nodiscard]] Index stride(int axis) const {
    return size(axis) == 1 ? 0 : view_.byte_strides()[axis];
  }

  static void stretch(Extent& bytes, Index count, Index step) {
    const Index reach = (count - 1) * step;
    bytes.begin += std::min<Index>(reach, 0);
    bytes.end += std::max<Index>(reach, 0);
  }

  [[gnu::noinline]] void describe_blocks(Tensor& tensor, Index row_count,
                                         Index column_count) const {
    const int cut = view_.rank() - (cuts_columns(tensor.layout) ? 1 : 2);
    const bool whole_matrix = row_axis_ >= 0 && column_axis_ >= 0;
    if ((cut != row_axis_ && cut != column_axis_) || (!whole_matrix && !is_paired(tensor.layout))) {
      fail("a tensor of shape ", view_.shape(), " is cut into blocks along an axis that this ",
           "product lacks; give the vector operand two dimensions");
    }
    if ((cut == column_axis_) != cuts_columns(tensor.layout)) {
      tensor.layout = transposed(tensor.layout);
    }
    const auto step = [&](int axis, Index count) {
      return axis >= 0 && size(axis) == count ? view_.byte_strides()[axis] : 0;
    };
    tensor.row_stride = step(row_axis_, row_count);
    tensor.column_stride = step(column_axis_, column_count);
    const Range bytes = extent_of(view_);
    tensor.extent = {bytes.begin, bytes.end};
    // The first element of a block is where plain strides would put it.
    if (size(cut) != (cut == row_axis_ ? row_count : column_count)) tensor.layout = Layout::strided;
  }

  const ConstView& view_;
  int column_axis_;
  int row_axis_;
  int batch_rank_;
};

}  // namespace tilemul
