// `pack`: allocates the panels and fills them in parallel.
#include "tilemul/packed.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "cpu/cost.hpp"
#include "cpu/pack.hpp"
#include "cpu/threads/executors.hpp"
#include "cpu/workspace.hpp"
#include "format/matrix.hpp"

namespace tilemul {
namespace {

/// The offset of matrix `item` of a batch, counted in row-major order.
Index item_offset(const ConstView& view, Index item) {
  Index offset = 0;
  for (int axis = view.rank() - 3; axis >= 0; --axis) {
    offset += item % view.shape()[axis] * view.byte_strides()[axis];
    item /= view.shape()[axis];
  }
  return offset;
}

}  // namespace

Packed::Packed(const ConstView& b, Executor* executor) : view_(b) {
  if (b.rank() < 2) {
    fail("b has shape ", b.shape(), ", but pack needs [..., K, N]; view a vector as [K, 1]");
  }
  const int k_axis = b.rank() - 2;
  const int n_axis = b.rank() - 1;
  const Index depth = b.shape()[k_axis];
  const Index columns = b.shape()[n_axis];
  const Index panels_per_item = ceil_div(columns, panel_width);

  // The view of the padded shape has the batch strides, and refuses a size that would overflow.
  Dims padded = b.shape();
  padded[k_axis] = round_up(depth, panel_depth_unit);
  padded[n_axis] = panels_per_item * panel_width;
  view_.byte_strides_ = ConstView(nullptr, b.type(), padded).byte_strides();
  view_.byte_strides_[k_axis] = panel_width * size_of(b.type());
  const Index panel_bytes = padded[k_axis] * view_.byte_strides_[k_axis];
  view_.byte_strides_[n_axis] = panel_bytes;
  view_.layout_ = Layout::column_panels;

  Index panels = depth == 0 ? 0 : panels_per_item;
  for (int axis = 0; axis < k_axis; ++axis) panels *= b.shape()[axis];
  if (panels > 0 && b.data() == nullptr) fail("b is a null pointer; pass the address of its data");
  const auto pages = std::make_shared<const cpu::Pages>(panels * panel_bytes);
  storage_ = pages;
  view_.data_ = pages->data();
  size_bytes_ = static_cast<std::size_t>(pages->size());

  const MatrixLayout source{b.type(), b.layout(), b.byte_strides()[k_axis],
                            b.byte_strides()[n_axis]};
  Executor& threads = cpu::executor_or_default(executor);
  const int workers = cpu::workers_worth_starting(static_cast<double>(pages->size()) / 4,
                                                  std::clamp(threads.workers(), 1, max_threads));
  threads.run(workers, [&](int worker) {
    const Range share = even_share(panels, workers, worker);
    for (Index panel = share.begin; panel < share.end; ++panel) {
      const Index column = panel % panels_per_item * panel_width;
      const Index offset = item_offset(b, panel / panels_per_item) + source.offset(0, column);
      cpu::pack_panel(static_cast<const std::byte*>(b.data()) + offset, source, depth,
                      std::min(panel_width, columns - column),
                      pages->data() + (panel * panel_bytes));
    }
  });
}

Packed Packed::transposed() const {
  Packed result = *this;
  result.view_ = view_.transposed();
  return result;
}

}  // namespace tilemul
