// A block is halved until it fits.
#include "opencl/blocks.hpp"

namespace tilemul::opencl {
namespace {

/// The sum of a line of bytes must fit an i32.
constexpr Index most_depth = Index{1} << 23;
/// The shortest span, which has a slot of its own.
constexpr Index least_span = 8192;

/// As if both operands were copied, and all of C went through slots. A carry has 8 bytes.
double bytes_needed(const ProductBlock& block, Index float_bytes) {
  const double m = real(round_up(block.rows.size(), 32));
  const double n = real(round_up(block.columns.size(), 32));
  const double copies = (m + n) * real(block.depth.size() + window_unit);
  const double slots = m * n * real(ceil_div(block.depth.size(), least_span) + 2);
  return real(batch_in(block.items, block.batch_rank).count()) * (copies + slots) *
         real(float_bytes);
}

bool halve(Range& range, Index unit) {
  if (unit == 0 || range.size() <= unit) return false;
  range.end = round_up(ceil_div(range.end, 2), unit);
  return true;
}

bool shrink(ProductBlock& block, Index depth_unit) {
  for (int axis = block.batch_rank - 1; axis >= 0; --axis) {
    if (halve(block.items[axis], 1)) return true;
  }
  Range& longer = block.rows.size() > block.columns.size() ? block.rows : block.columns;
  return (block.depth.size() > longer.size() && halve(block.depth, depth_unit)) ||
         halve(longer, window_unit) || halve(block.depth, depth_unit);
}

}  // namespace

ProductBlock whole_block(const Batch& batch, Index m, Index n, Index k) {
  ProductBlock whole{batch.rank, {}, {0, m}, {0, n}, {0, k}};
  for (int axis = 0; axis < batch.rank; ++axis) whole.items[axis] = {0, batch.sizes[axis]};
  return whole;
}

ProductBlock first_block(ProductBlock whole, Index depth_unit, Index float_bytes, Index budget) {
  while (whole.depth.size() > most_depth && halve(whole.depth, depth_unit)) {
  }
  while (bytes_needed(whole, float_bytes) > real(budget) && shrink(whole, depth_unit)) {
  }
  return whole;
}

void for_each_block(const ProductBlock& whole, const ProductBlock& first,
                    const std::function<void(const ProductBlock&)>& visit) {
  ProductBlock block = first;
  // Steps along one axis like the wheel of a counter, and says whether it has not wrapped.
  const auto advance = [](Range& range, Range all, Range start) {
    const bool has_more = range.end < all.end;
    range = has_more ? all.slice(range.end, start.size()) : start;
    return has_more;
  };
  for (bool has_more = true; has_more;) {
    visit(block);
    has_more = advance(block.depth, whole.depth, first.depth) ||
               advance(block.columns, whole.columns, first.columns) ||
               advance(block.rows, whole.rows, first.rows);
    for (int axis = 0; !has_more && axis < whole.batch_rank; ++axis)
      has_more = advance(block.items[axis], whole.items[axis], first.items[axis]);
  }
}

}  // namespace tilemul::opencl
