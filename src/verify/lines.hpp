// One matrix of an operand as lines along K: the rows of A, or the columns of B. It is read element
// by element with the scalar decoders, so a fault in a tuned one cannot reach a golden result.
#pragma once

#include <algorithm>
#include <cmath>

#include "cpu/stage/view_source.hpp"
#include "format/scalar.hpp"
#include "tilemul/quantized.hpp"

namespace tilemul::verify {

/// A matrix or a number, broadcast.
class Grid {
 public:
  /// Matrix `item` of the batch axes of `shape`.
  Grid(const Parameter& given, double if_absent, const Dims& shape, Index item)
      : constant_(given.number() != nullptr ? *given.number() : if_absent) {
    const ConstView* const tensor = given.tensor();
    if (tensor == nullptr || cpu::Matrices(tensor->shape()).empty()) return;
    const cpu::Matrices size(tensor->shape());
    data_ = cpu::matrix_at(*tensor, shape, item).data;
    layout_ = matrix_of(*tensor);
    has_rows_ = size.rows > 1;
    has_columns_ = size.columns > 1;
  }

  [[nodiscard]] double at(Index row, Index column) const {
    if (data_ == nullptr) return constant_;
    const Place place = layout_.place(has_rows_ ? row : 0, has_columns_ ? column : 0);
    if (place.shift == 0) return load_element(layout_.type, data_ + place.byte);
    return decode(layout_.type, std::to_integer<std::uint32_t>(data_[place.byte] >> place.shift));
  }

  [[nodiscard]] bool has_columns() const { return has_columns_; }
  [[nodiscard]] bool is_stored_by_columns() const { return runs_down_columns(layout_); }

 private:
  double constant_;
  const std::byte* data_ = nullptr;
  MatrixLayout layout_{};
  bool has_rows_ = false;
  bool has_columns_ = false;
};

/// An infinite scale is often applied once, to a whole sum, so `check` adds up with its sign.
inline double sign_if_infinite(double scale) {
  return std::isinf(scale) ? std::copysign(1, scale) : scale;
}

/// An element's value is `code * scale`, which need not fit a double.
struct Factors {
  /// Less its zero point.
  double code;
  double scale;
};

class Lines {
 public:
  /// The last axis of `operand` is K.
  Lines(const ConstView& operand, Precision precision, const Dims& shape, Index item)
      : Lines(operand, operand.quantization(), precision, shape, item) {}

  [[nodiscard]] double stored_code(Index line, Index k) const { return codes_.at(line, k); }
  [[nodiscard]] double scale(Index line, Index k) const {
    return scales_.at(line / block_.rows, k / block_.columns);
  }
  [[nodiscard]] bool scale_varies() const { return scales_.has_columns(); }
  /// The largest magnitude of a scale that varies along K, or of a finite value that it gives. Zero
  /// for any other scale.
  [[nodiscard]] double largest_scaled(Index line, Range depth) const {
    double largest = 0;
    for (Index k = depth.begin; scale_varies() && k < depth.end; ++k) {
      const Factors parts = factors(line, k);
      const double code = std::isfinite(parts.code) ? std::fabs(parts.code) : 1;
      largest = std::max(largest, std::max(code, 1.0) * std::fabs(parts.scale));
    }
    return largest;
  }
  [[nodiscard]] double global_scale() const { return global_scale_; }

  [[nodiscard]] Factors factors(Index line, Index k) const {
    double code = stored_code(line, k);
    if (rounds_to_tf32_) code = round_to_tf32(static_cast<float>(code));
    if (!is_quantized_) return {code, 1};
    return {code - zero_points_.at(line / block_.rows, k / block_.columns), scale(line, k)};
  }

  /// Whether the line's one scale is zero. That is left out of its values, and joins the late
  /// factor, so that their sum still shows whether it could overflow first.
  [[nodiscard]] bool is_zeroed(Index line) const { return !scale_varies() && scale(line, 0) == 0; }
  [[nodiscard]] double value(const Factors& parts) const {
    return parts.scale == 0 && !scale_varies() ? parts.code
                                               : parts.code * sign_if_infinite(parts.scale);
  }
  [[nodiscard]] double value(Index line, Index k) const { return value(factors(line, k)); }

  /// Calls `visit(place, factors)` in the order of memory. `place` counts line by line.
  template <class Visit>
  void for_each(Range lines, Range depth, const Visit& visit) const {
    const bool lines_inside = codes_.is_stored_by_columns();
    for (Index outer = 0; outer < (lines_inside ? depth : lines).size(); ++outer) {
      for (Index inner = 0; inner < (lines_inside ? lines : depth).size(); ++inner) {
        const Index line = lines_inside ? inner : outer;
        const Index k = lines_inside ? outer : inner;
        visit(static_cast<std::size_t>((line * depth.size()) + k),
              factors(lines.begin + line, depth.begin + k));
      }
    }
  }

 private:
  Lines(const ConstView& operand, const Quantization& given, Precision precision, const Dims& shape,
        Index item)
      : codes_(operand, 0, shape, item),
        scales_(given.scale, 1, shape, item),
        zero_points_(given.zero_point, 0, shape, item),
        block_(given.block),
        global_scale_(Grid(given.global_scale, 1, shape, item).at(0, 0)),
        is_quantized_(operand.is_quantized()),
        rounds_to_tf32_(precision == Precision::tf32 && operand.type() == Type::f32) {}

  Grid codes_;
  Grid scales_;
  Grid zero_points_;
  Block block_;
  double global_scale_;
  bool is_quantized_;
  bool rounds_to_tf32_;
};

}  // namespace tilemul::verify
