// Copying a tensor into another type or layout, a strip at a time.
#include "cpu/ops/convert.hpp"

#include <algorithm>

#include "cpu/runtime/phase.hpp"
#include "cpu/stage/view_source.hpp"
#include "format/scalar.hpp"

namespace tilemul::cpu {
namespace {

using ConvertBuffer = StackBuffer<10 * kibibyte>;

/// Reads and writes the elements as plain bits, so that even a NaN keeps its payload.
void move_as_bits(Source& source, Sink& sink) {
  const int bits = traits(sink.layout.type).bits;
  if (bits <= 8) {
    source.layout.type = sink.layout.type = bits == 8 ? Type::u8 : Type::u4;
    source.encoding = encoding_of(sink.layout.type);
  } else if (bits == 32) {
    source.encoding = Encoding::f32;
  } else if (bits == 16 && !is_packed(source.layout.layout)) {
    source.encoding = Encoding::bits16;
  }
  sink.encoding = source.encoding;
  sink.saturate = false;
}

void convert_matrices(const Isa& isa, const ConstView& source, const View& target,
                      const ConvertOptions& options) {
  const Matrices size(source.shape());
  if (target.rank() > 1 && runs_down_columns(matrix_of(target))) {
    convert_matrices(isa, source.transposed(), target.transposed(), options);
    return;
  }
  const Quantization& how = source.quantization();
  const bool copies = source.type() == target.type() && !source.is_quantized();
  const Type via = source.type() == Type::i32 && !copies
                       ? Type::f64
                       : accumulator_of(source.type(), target.type());
  const Passes& passes = *isa.kernels(via).passes;
  // Across its rows, the source is read a few cache lines deep.
  const Index usual = matrix_of(source).rows_contiguous() ? 4 : 16;
  // Short rows come in greater numbers, since each strip has to be set up.
  const Index short_stride = spread_stride(round_up(size.columns, 64) * passes.element());
  const Index height =
      std::min(size.rows, std::max(usual, round_down(ConvertBuffer::size / short_stride, 16)));
  const Index width =
      round_down(((ConvertBuffer::size / height) - cache_line) / passes.element(), 64);
  const Index down = ceil_div(size.rows, height);
  const Index across = ceil_div(size.columns, width);
  const double cycles = real(size.count * size.rows * size.columns);
  share_out(options.executor, size.count * down * across, cycles, [&](Index strip) {
    const Index item = strip / (down * across);
    const Range rows = Range{0, size.rows}.slice(strip / across % down * height, height);
    const Range columns = Range{0, size.columns}.slice(strip % across * width, width);
    const auto blocks = [&](const Parameter& parameter) {
      return blocks_at(parameter, how.block, source.shape(), item);
    };
    Operand operand{matrix_at(source, source.shape(), item), blocks(how.zero_point),
                    blocks(how.scale)};
    Sink sink = sink_at(target, item, options.saturate);
    if (copies) move_as_bits(operand, sink);

    ConvertBuffer buffer;
    const Rows values = buffer.rows(spread_stride(width * passes.element()));
    decode_values(passes, operand, rows, columns, passes.contiguous(values));
    if (const Blocks global = blocks(how.global_scale)) {
      const double factor = load_element(global.values.layout.type, global.values.data);
      passes.apply(Op::mul, {values, rows.size(), columns.size()}, {{}, factor});
    }
    store(passes, values, sink, rows, columns);
  });
}

}  // namespace

void convert(const Isa& isa, const ConstView& source, const View& target,
             const ConvertOptions& options) {
  if (Matrices(source.shape()).empty()) return;
  if (source.is_quantized() || source.layout() != Layout::strided ||
      target.layout() != Layout::strided ||
      std::min(bits_of(source.type()), bits_of(target.type())) < 8) {
    convert_matrices(isa, source, target, options);
    return;
  }
  // An axis that carries on where the next one ends, in both, joins it.
  Dims shape;
  Dims from;
  Dims to;
  for (int axis = 0; axis < source.rank(); ++axis) {
    const Index size = source.shape()[axis];
    if (size == 1) continue;
    const int last = shape.rank() - 1;
    if (last < 0 || from[last] != size * source.byte_strides()[axis] ||
        to[last] != size * target.byte_strides()[axis]) {
      shape.push_back(1);
      from.push_back(0);
      to.push_back(0);
    }
    const int own = shape.rank() - 1;
    shape[own] *= size;
    from[own] = source.byte_strides()[axis];
    to[own] = target.byte_strides()[axis];
  }
  convert_matrices(isa, {source.data(), source.type(), shape, ByteStrides(from)},
                   {target.data(), target.type(), shape, ByteStrides(to)}, options);
}

}  // namespace tilemul::cpu
