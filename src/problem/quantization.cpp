// `Quantized`, and the rules for an operand's scales and zero points.
#include "problem/quantization.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/text.hpp"
#include "format/matrix.hpp"
#include "format/view_internals.hpp"
#include "problem/shapes.hpp"

namespace tilemul {
namespace {

/// `blocks` is the shape that `name` must broadcast to.
void require_shape(std::string_view name, const ConstView& tensor, const Dims& codes,
                   const Dims& blocks) {
  if (is_packed(tensor.layout()) || tensor.is_quantized()) {
    fail(name, " is itself packed or quantized; pass a plain view");
  }
  const Dims& shape = tensor.shape();
  if (std::ranges::count(shape, 1) == shape.rank()) return;
  if (codes.rank() < 2) {
    fail(name, " has shape ", shape, " but the codes are a vector of shape ", codes,
         "; view them as [1, K] or [K, 1]");
  }
  if (shape.rank() == 1) {
    fail(name, " is a bare vector of shape ", shape, ", which could run along rows or columns; ",
         "give it the shape [1, ", shape[0], "] or [", shape[0], ", 1]");
  }
  if (!broadcasts(shape, blocks)) {
    fail(name, " has shape ", shape, ", but codes of shape ", codes,
         " need one that broadcasts to ", blocks, "; check the block");
  }
}

void require_scale(std::string_view name, const Parameter& scale, const Dims& codes,
                   const Dims& blocks) {
  const ConstView* tensor = scale.tensor();
  if (tensor == nullptr) return;
  if (traits(tensor->type()).is_integer()) {
    fail(name, " is ", name_of(tensor->type()), "; a scale is a float type or e8m0");
  }
  require_shape(name, *tensor, codes, blocks);
}

void require_zero_point(const Parameter& zero_point, const ConstView& codes, const Dims& blocks) {
  if (!zero_point) return;
  if (!traits(codes.type()).is_integer()) {
    fail("zero_point was given for ", name_of(codes.type()), " codes; only integers have one");
  }
  if (const double* number = zero_point.number()) {
    if (*number == std::floor(*number) && *number >= lowest_zero_point &&
        *number <= highest_zero_point) {
      return;
    }
    refuse_zero_point("zero_point", *number);
  }
  const ConstView& tensor = *zero_point.tensor();
  if (!traits(tensor.type()).is_integer()) {
    fail("zero_point is ", name_of(tensor.type()), "; convert it to an integer type");
  }
  require_shape("zero_point", tensor, codes.shape(), blocks);
}

void require_in_range(const AttributeTensor& attribute, const std::byte* first, Index count,
                      Index stride) {
  std::int32_t low = 0;
  std::int32_t high = 0;
  const auto scan = [&](Index step) {
    for (Index index = 0; index < count; ++index) {
      std::int32_t value = 0;
      std::memcpy(&value, first + (index * step), sizeof value);
      low = std::min(low, value);
      high = std::max(high, value);
    }
  };
  // The compiler vectorises the first.
  stride == sizeof low ? scan(sizeof low) : scan(stride);
  if (low < lowest_zero_point) refuse_zero_point(name_of(attribute.slot), low);
  if (high > highest_zero_point) refuse_zero_point(name_of(attribute.slot), high);
}

void require_in_range(const Problem& problem, const AttributeTensor& attribute,
                      const std::byte* data) {
  const auto count = [](Index size, Index block, Index stride) {
    return stride == 0 ? 1 : blocks_in(size, block);
  };
  const Range rows{
      0, count(problem.rows_of(attribute.role), attribute.block_rows, attribute.row_stride)};
  const Range columns{0, count(problem.columns_of(attribute.role), attribute.block_columns,
                               attribute.column_stride)};
  const MatrixLayout within = attribute.within_block();
  for_each_fractal_block(attribute, rows, columns, [&](Range down, Range across) {
    if (runs_down_columns(within)) {
      for (Index column = across.begin; column < across.end; ++column) {
        require_in_range(attribute, data + attribute.offset(down.begin, column), down.size(),
                         within.row_stride);
      }
      return;
    }
    for (Index row = down.begin; row < down.end; ++row) {
      require_in_range(attribute, data + attribute.offset(row, across.begin), across.size(),
                       within.column_stride);
    }
  });
}

}  // namespace

void refuse_zero_point(std::string_view name, double value) {
  fail(name, " holds ", value, "; use whole numbers from -128 to 255");
}

void require_zero_points_in_range(const Problem& problem, const Pointers& data) {
  for (const Scaling* scaling : {&problem.a_scaling(), &problem.b_scaling()}) {
    if (!scaling->zero_point.is_tensor() || problem.empty()) continue;
    const AttributeTensor& attribute = problem.attributes.tensor(scaling->zero_point);
    Pointers item = data;
    const std::byte* checked = nullptr;
    for (item.item = 0; item.item < problem.batch && attribute.type == Type::i32; ++item.item) {
      const std::byte* const matrix = problem.address(attribute, item);
      if (std::exchange(checked, matrix) != matrix) require_in_range(problem, attribute, matrix);
    }
  }
}

void require_valid(const ConstView& codes, const Quantization& quantization) {
  if (!can_be_operand(codes.type())) {
    fail(name_of(codes.type()), " is not a type of codes; use a float, i8, u8, i4 or u4");
  }
  const Block& block = quantization.block;
  if (block.rows < 1 || block.columns < 1) {
    fail("block is ", block.rows, " x ", block.columns, "; both sizes must be at least 1");
  }
  const Dims& shape = codes.shape();
  Dims blocks = shape;
  Dims matrices = shape;
  if (const int last = shape.rank() - 1; last >= 1) {
    blocks[last - 1] = blocks_in(shape[last - 1], block.rows);
    blocks[last] = blocks_in(shape[last], block.columns);
    matrices[last - 1] = matrices[last] = 1;
  }
  require_scale("scale", quantization.scale, shape, blocks);
  require_zero_point(quantization.zero_point, codes, blocks);
  require_scale("global_scale", quantization.global_scale, shape, matrices);
}

Quantized::Quantized(const ConstView& codes, const Quantization& quantization,
                     std::shared_ptr<const void> storage)
    : view_(codes), quantization_(quantization), storage_(std::move(storage)) {
  if (is_packed(codes.layout())) fail("the codes are packed; attach the scales first, then pack");
  if (codes.is_quantized()) fail("the codes already have scales; pass their codes()");
  require_valid(codes, quantization);
  // A block that overhangs its matrix is the matrix, and later arithmetic on it cannot overflow.
  const int last = codes.rank() - 1;
  Block& block = quantization_.block;
  block.rows = last < 1 ? 1 : std::clamp<Index>(codes.shape()[last - 1], 1, block.rows);
  block.columns = last < 1 ? 1 : std::clamp<Index>(codes.shape()[last], 1, block.columns);
  attach();
}

Quantized::Quantized(const Quantized& other) noexcept
    : view_(other.view_), quantization_(other.quantization_), storage_(other.storage_) {
  attach();
}

Quantized& Quantized::operator=(const Quantized& other) noexcept {
  if (this == &other) return *this;
  view_ = other.view_;
  quantization_ = other.quantization_;
  storage_ = other.storage_;
  attach();
  return *this;
}

void Quantized::attach() noexcept {
  view_ = ViewInternals::quantized(view_, has_parameters(quantization_) ? &quantization_ : nullptr);
}

ConstView Quantized::codes() const noexcept { return view_.codes(); }

Quantized Quantized::transposed() const {
  return {codes().transposed(), view_.transposed().quantization(), storage_};
}

}  // namespace tilemul
