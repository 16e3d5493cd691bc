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

class Converter {
 public:
  Converter(const Isa& isa, const ConstView& source, const View& target, bool saturate)
      : source_(source),
        target_(target),
        quantization_(source.quantization()),
        saturate_(saturate),
        copies_(source.type() == target.type() && !source.is_quantized()),
        passes_(*isa.kernels(source.type() == Type::i32 && !copies_
                                 ? Type::f64
                                 : accumulator_of(source.type(), target.type()))
                     .passes),
        size_(source.shape()),
        // Across its rows, the source is read a few cache lines deep.
        height_(std::min<Index>(size_.rows, matrix_of(source).rows_contiguous() ? 4 : 16)),
        width_(round_down(((ConvertBuffer::size / height_) - cache_line) / passes_.element(), 64)),
        down_(ceil_div(size_.rows, height_)),
        across_(ceil_div(size_.columns, width_)) {}

  [[nodiscard]] Index strips() const { return size_.count * down_ * across_; }
  [[nodiscard]] double cycles() const { return real(size_.count * size_.rows * size_.columns); }

  void convert(Index strip) const {
    const Index item = strip / (down_ * across_);
    const Range rows = Range{0, size_.rows}.slice(strip / across_ % down_ * height_, height_);
    const Range columns = Range{0, size_.columns}.slice(strip % across_ * width_, width_);
    const auto blocks = [&](const Parameter& parameter) {
      return blocks_at(parameter, quantization_.block, source_.shape(), item);
    };
    Operand operand{matrix_at(source_, source_.shape(), item), blocks(quantization_.zero_point),
                    blocks(quantization_.scale)};
    Sink sink = sink_at(target_, item, saturate_);
    if (copies_) move_as_bits(operand, sink);

    ConvertBuffer buffer;
    const Rows values = buffer.rows(spread_stride(width_ * passes_.element()));
    decode_values(passes_, operand, rows, columns, passes_.contiguous(values));
    if (const Blocks global = blocks(quantization_.global_scale)) {
      const double factor = load_element(global.values.layout.type, global.values.data);
      passes_.apply(Op::mul, {values, rows.size(), columns.size()}, {{}, factor});
    }
    store(passes_, values, sink, rows, columns);
  }

 private:
  const ConstView& source_;
  const View& target_;
  Quantization quantization_;
  bool saturate_;
  bool copies_;
  const Passes& passes_;
  Matrices size_;
  Index height_;
  Index width_;
  Index down_;
  Index across_;
};

}  // namespace

void convert(const Isa& isa, const ConstView& source, const View& target,
             const ConvertOptions& options) {
  if (Matrices(source.shape()).empty()) return;
  if (target.rank() > 1 && runs_down_columns(matrix_of(target))) {
    convert(isa, source.transposed(), target.transposed(), options);
    return;
  }
  const Converter converter(isa, source, target, options.saturate);
  share_out(options.executor, converter.strips(), converter.cycles(),
            [&](Index strip) { converter.convert(strip); });
}

}  // namespace tilemul::cpu
