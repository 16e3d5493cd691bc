// The first step of `precision` int8.
#include "api/quantized_activations.hpp"

#include "base/text.hpp"
#include "cpu/ops/quantize.hpp"
#include "cpu/runtime/phase.hpp"
#include "cpu/stage/view_source.hpp"
#include "format/view_internals.hpp"
#include "problem/axes.hpp"
#include "problem/describe_attributes.hpp"

namespace tilemul {
namespace {

Index group_of(const ConstView& b, Index depth) {
  const Quantization given = b.quantization();
  const bool grouped = varies_along_rows(given.scale) || varies_along_rows(given.zero_point);
  return grouped ? given.block.rows : std::max<Index>(depth, 1);
}

}  // namespace

QuantizedActivations::QuantizedActivations(const ConstView& a, const ConstView& b,
                                           const cpu::Request& request)
    : floats_(a),
      isa_(*request.isa),
      workers_(request.workers),
      scale_shape_(a.rank() < 2 ? Dims{1, 1} : a.shape()),
      codes_(nullptr, Type::i8, a.shape()),
      scale_offset_(round_up(extent_of(codes_).end, cpu::cache_line)) {
  const Index depth = cpu::Matrices(a.shape()).columns;
  quantization_.block = {1, group_of(b, depth)};
  scale_shape_[scale_shape_.rank() - 1] = blocks_in(depth, quantization_.block.columns);
  const ConstView scales(nullptr, Type::f32, scale_shape_);
  quantization_.scale = scales;
  scale_bytes_ = extent_of(scales).end;
  codes_ = ViewInternals::quantized(codes_, &quantization_);
}

FloatActivations QuantizedActivations::for_device() const {
  const Axes axes(floats_, floats_.rank() > 1, true);
  FloatActivations result{{},
                          axes.rows(),
                          axes.batch_rank(),
                          {},
                          {},
                          quantization_.block.columns,
                          scale_offset_,
                          scale_offset_ + scale_bytes_};
  axes.describe(result.floats, axes.rows(), axes.columns());
  for (int axis = 0; axis < axes.batch_rank(); ++axis) {
    result.batch_sizes[axis] = axes.batch_size(axis);
    result.batch_strides[axis] = axes.batch_stride(axis);
  }
  return result;
}

void QuantizedActivations::point_into(std::byte* workspace, Tensors& tensors) const {
  if (tensors.a == nullptr && scale_offset_ > 0) {
    fail("a is a null pointer; pass the address of its data");
  }
  tensors.a = cpu::aligned_to_line(workspace);
  tensors.a_quantization = {.scale = cpu::aligned_to_line(workspace) + scale_offset_};
}

void QuantizedActivations::quantize(const void* a, std::byte* workspace, Executor* executor) const {
  workspace = cpu::aligned_to_line(workspace);
  const View codes(workspace, Type::i8, floats_.shape());
  const View scales(workspace + scale_offset_, Type::f32, scale_shape_);
  cpu::quantize(isa_,
                {ViewInternals::moved(floats_, a),
                 &codes,
                 scales,
                 nullptr,
                 quantization_.block,
                 {Type::i8, Type::f32},
                 true},
                executor, workers_);
}

}  // namespace tilemul
