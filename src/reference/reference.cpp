// The numerics contract as plain scalar loops: the operands and their sums.
#include "reference/reference.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

#include "base/text.hpp"
#include "format/summation.hpp"
#include "problem/shapes.hpp"
#include "reference/elements.hpp"
#include "reference/epilogue.hpp"
#include "tilemul/quantized.hpp"

namespace tilemul::reference {
namespace {

/// A row of A or a column of B.
template <class Float>
struct Line {
  /// Each code less its zero point.
  std::vector<Float> codes;
  std::vector<Float> scales;
  Float global_scale = 1;
};

/// How an operand's parameters change along K.
struct AlongK {
  bool scale_varies = false;
  /// Zero if nothing does.
  Index block = 0;
};

/// `operand` has K as its last axis.
AlongK along_k(const ConstView& operand) {
  const Quantization given = operand.quantization();
  const auto varies = [](const Parameter& parameter) {
    const ConstView* tensor = parameter.tensor();
    return tensor != nullptr && tensor->rank() > 1 && tensor->shape()[tensor->rank() - 1] > 1;
  };
  return {varies(given.scale),
          varies(given.scale) || varies(given.zero_point) ? given.block.columns : 0};
}

/// The rows of one matrix of an operand whose last axis is K.
template <class Float>
std::vector<Line<Float>> lines_of(const ConstView& operand, Dims index, Precision precision) {
  const Quantization given = operand.quantization();
  const bool rounds = precision == Precision::tf32 && operand.type() == Type::f32;
  const int last = index.rank() - 1;
  const Index depth = operand.shape()[operand.rank() - 1];
  std::vector<Line<Float>> lines(static_cast<std::size_t>(operand.shape()[operand.rank() - 2]));
  index[last - 1] = 0;
  for (Line<Float>& line : lines) {
    Dims block = index;
    block[last - 1] /= given.block.rows;
    // Even with no k there is a scale for the epilogue.
    for (index[last] = 0; index[last] < std::max<Index>(depth, 1); ++index[last]) {
      block[last] = index[last] / given.block.columns;
      line.scales.push_back(static_cast<Float>(parameter_at(given.scale, block, 1)));
      if (depth == 0) break;
      const double code = element(operand, index);
      line.codes.push_back(
          static_cast<Float>((rounds ? round_to_tf32(static_cast<float>(code)) : code) -
                             parameter_at(given.zero_point, block, 0)));
    }
    line.global_scale = static_cast<Float>(parameter_at(given.global_scale, block, 1));
    ++index[last - 1];
  }
  return lines;
}

/// `precision` int8.
template <class Float>
void quantize_to_i8(Line<Float>& line, std::size_t group) {
  for (std::size_t first = 0; first < line.codes.size(); first += group) {
    const std::size_t end = std::min(line.codes.size(), first + group);
    float largest = 0;
    for (std::size_t k = first; k < end; ++k) {
      const float magnitude = std::fabs(static_cast<float>(line.codes[k]));
      if (std::isnan(magnitude) || magnitude > largest) largest = magnitude;
    }
    if (largest == std::numeric_limits<float>::max()) largest = largest_magnitude_for_int8;
    const float scale = largest == 0 ? 1 : largest / 127;
    for (std::size_t k = first; k < end; ++k) {
      const float ratio = static_cast<float>(line.codes[k]) / scale;
      line.codes[k] = static_cast<Float>(decode(Type::i8, encode(Type::i8, ratio)));
      line.scales[k] = scale;
    }
  }
}

/// Adds up `chain(first, end)` for each chunk, span by span.
template <class Float, class Chain>
Float ordered_sum(std::size_t depth, const Chain& chain) {
  constexpr auto chunk_size = static_cast<std::size_t>(chunk_depth);
  constexpr auto span_size = static_cast<std::size_t>(span_depth);
  Float total = 0;
  for (std::size_t span = 0; span < depth; span += span_size) {
    const std::size_t span_end = std::min(depth, span + span_size);
    Float span_sum = 0;
    for (std::size_t chunk = span; chunk < span_end; chunk += chunk_size) {
      span_sum += chain(chunk, std::min(span_end, chunk + chunk_size));
    }
    total += span_sum;
  }
  return total;
}

template <class Float>
std::int64_t exact_sum(const Line<Float>& a, const Line<Float>& b, std::size_t first,
                       std::size_t end) {
  std::int64_t sum = 0;
  for (std::size_t k = first; k < end; ++k) {
    sum += static_cast<std::int64_t>(a.codes[k]) * static_cast<std::int64_t>(b.codes[k]);
  }
  return sum;
}

template <class Float>
class ScalarLoops {
 public:
  ScalarLoops(const ConstView& a, const ConstView& b, const Options& options)
      : options_(options),
        a_(along_k(a)),
        b_(along_k(b.transposed())),
        quantizes_a_(options.precision == Precision::int8 && !is_integer(a.type())),
        integers_(is_integer(b.type()) && (is_integer(a.type()) || quantizes_a_)) {
    if (quantizes_a_) a_ = {b_.block != 0, b_.block};
    const auto scaled = [](const ConstView& operand) {
      const Quantization given = operand.quantization();
      return given.scale || given.global_scale;
    };
    scaled_ = quantizes_a_ || scaled(a) || scaled(b);
  }

  void prepare_row(Line<Float>& a) const {
    if (quantizes_a_)
      quantize_to_i8(a, a_.block != 0 ? static_cast<std::size_t>(a_.block) : a.codes.size());
  }

  [[nodiscard]] Sum<Float> sum(const Line<Float>& a, const Line<Float>& b) const {
    const bool in_blocks = integers_ && (a_.scale_varies || b_.scale_varies);
    const auto late = [&](const Line<Float>& line, const AlongK& along) {
      return (in_blocks || along.scale_varies ? 1 : line.scales.front()) * line.global_scale;
    };
    Sum<Float> result{.factor = static_cast<Float>(options_.alpha) * (late(a, a_) * late(b, b_)),
                      .scaled = scaled_};
    const std::size_t depth = a.codes.size();
    if (in_blocks) {
      result.value = ordered_sum<Float>(
          depth, [&](auto first, auto end) { return chain_of_blocks(a, b, first, end); });
    } else if (!integers_) {
      result.value = ordered_sum<Float>(
          depth, [&](auto first, auto end) { return chain_of_floats(a, b, first, end); });
    } else if (quantizes_a_) {
      result.value = static_cast<Float>(exact_sum(a, b, 0, depth));
    } else {
      result.exact = exact_sum(a, b, 0, depth);
    }
    return result;
  }

 private:
  [[nodiscard]] Float chain_of_floats(const Line<Float>& a, const Line<Float>& b, std::size_t first,
                                      std::size_t end) const {
    Float chain = 0;
    for (std::size_t k = first; k < end; ++k) {
      chain = std::fma(a_.scale_varies ? a.codes[k] * a.scales[k] : a.codes[k],
                       b_.scale_varies ? b.codes[k] * b.scales[k] : b.codes[k], chain);
    }
    return chain;
  }

  [[nodiscard]] Float chain_of_blocks(const Line<Float>& a, const Line<Float>& b, std::size_t first,
                                      std::size_t end) const {
    const auto is_border = [&](std::size_t k) {
      return (a_.block != 0 && static_cast<Index>(k) % a_.block == 0) ||
             (b_.block != 0 && static_cast<Index>(k) % b_.block == 0);
    };
    Float chain = 0;
    for (std::size_t k = first + 1; k <= end; ++k) {
      if (k < end && !is_border(k)) continue;
      chain = std::fma(static_cast<Float>(exact_sum(a, b, first, k)),
                       a.scales[first] * b.scales[first], chain);
      first = k;
    }
    return chain;
  }

  const Options& options_;
  AlongK a_;
  AlongK b_;
  bool quantizes_a_;
  bool integers_;
  bool scaled_;
};

/// Steps through the first `axes` axes in row-major order; false after the last index.
bool advance(Dims& index, const Dims& shape, int axes) {
  for (int axis = axes - 1; axis >= 0; --axis) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

template <class Float>
void multiply(const ConstView& a, const ConstView& b, const View& c, const Options& options) {
  const ScalarLoops<Float> product(a, b, options);
  const Epilogue<Float> epilogue(c, options);
  Dims index;
  for (int axis = 0; axis < c.rank(); ++axis) index.push_back(0);
  do {
    auto rows = lines_of<Float>(a, index, options.precision);
    const auto columns = lines_of<Float>(b.transposed(), index, options.precision);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      product.prepare_row(rows[row]);
      for (std::size_t column = 0; column < columns.size(); ++column) {
        index[c.rank() - 2] = static_cast<Index>(row);
        index[c.rank() - 1] = static_cast<Index>(column);
        epilogue.store(product.sum(rows[row], columns[column]), index);
      }
    }
  } while (advance(index, c.shape(), c.rank() - 2));
}

}  // namespace

void matmul(const ConstView& a, const ConstView& b, const View& c, const Options& options) {
  if (a.rank() < 2 || b.rank() < 2) fail("the reference takes operands of two or more dimensions");
  require_result_shape(a.shape(), b.shape(), c.shape());
  if (options.bias) require_plain_addend(*options.bias, c.shape(), [] { return "bias"; });
  if (std::ranges::count(c.shape(), 0) > 0) return;
  const Type a_type = options.precision == Precision::int8 ? Type::i8 : a.type();
  if (accumulator_of(a_type, b.type()) == Type::f64) {
    multiply<double>(a, b, c, options);
  } else {
    multiply<float>(a, b, c, options);
  }
}

}  // namespace tilemul::reference
