// Element-wise passes over values in the accumulator's type.
#pragma once

#include "cpu/kernels/codecs/wide.hpp"
#include "format/post_op_math.hpp"

namespace tilemul::cpu {

template <class Simd>
class Steps {
 public:
  template <Op Of>
  [[gnu::flatten]] static void post_op(const Strip& given, const StepInputs& inputs) {
    const Strip strip = given;
    const Rows operand = inputs.operand;
    const Rows condition = inputs.condition;
    // Every weight that is dequantized takes these two, mostly with one operand for its column.
    if constexpr (SinglePrecision<Simd> && (Of == Op::sub || Of == Op::mul)) {
      if (operand.data != nullptr && operand.stride == 0 && strip.rows % 4 == 0)
        return go_down_columns<Of>(strip, operand.data);
    }
    const Vector number = Elementary<Simd>::constant(inputs.number);
    const Vector alpha = Elementary<Simd>::constant(inputs.alpha);
    const Vector beta = Elementary<Simd>::constant(inputs.beta);
    for (Index row = 0; row < strip.rows; ++row) {
      update(strip, row, [&](Vector value, Index at) {
        const auto input = [&](Rows tensor, Vector otherwise) {
          return tensor.data == nullptr ? otherwise : Simd::load(tensor.at(row, at).data);
        };
        return PostOpMath<Simd>::template apply<Of>(
            value, input(operand, number), Of == Op::select ? input(condition, alpha) : alpha,
            beta);
      });
    }
  }

  [[gnu::flatten]] static void scale(const Strip& given, Rows row_factors,
                                     const std::byte* column_factors, double alpha) {
    const Strip strip = given;
    const Vector common = Elementary<Simd>::constant(alpha);
    for (Index row = 0; row < strip.rows; ++row) {
      const Vector factor = Simd::broadcast(row_factors.at(row, 0).data);
      update(strip, row, [&](Vector value, Index at) {
        return value * (common * (factor * Simd::load(column_factors + at)));
      });
    }
  }

  [[gnu::flatten]] static void spread(const Strip& given, Runs runs, Rows source) {
    const Strip strip = given;
    for (Index row = 0; row < strip.rows; ++row) {
      for_each_run(strip.columns, runs, [&](Index run, Range columns) {
        const Vector value = Simd::broadcast(source.at(row, run * element).data);
        for (Index column = columns.begin; column < columns.end; column += Simd::lanes) {
          Simd::store(strip.values.at(row, column * element).data, value);
        }
      });
    }
  }

  /// An `AddPartials`.
  template <bool Integers>
  [[gnu::flatten]] static void add_partials(std::byte* sums, Index bytes, const std::byte* partials,
                                            Index count, Index stride) {
    constexpr Index widening = Integers ? element / 4 : 1;
    constexpr bool is_exact = Integers && widening == 1;
    constexpr Encoding stored = widening == 1 ? native_encoding<Simd> : Encoding::i32;
    // A few partials per sweep: few enough streams for the hardware to prefetch each one.
    constexpr Index group = 8;
    for (Index first = 0; first < count; first += group) {
      const Index last = std::min(count, first + group);
      for (Index at = 0; at < bytes; at += vector_bytes / widening) {
        Vector sum = Simd::load(sums + (at * widening));
        for (Index index = first; index < last; ++index) {
          const std::byte* const partial = partials + (index * stride) + at;
          sum = sum_of<is_exact>(sum, decode_vector<Simd, stored>(partial));
        }
        Simd::store(sums + (at * widening), sum);
      }
    }
  }

 private:
  using Scalar = typename Simd::Scalar;
  using Vector = typename Simd::Vector;
  static constexpr Index element = sizeof(Scalar);
  static constexpr Index vector_bytes = sizeof(Vector);

  template <Op Of>
  static void go_down_columns(const Strip& strip, const std::byte* operands) {
    for (Index at = 0; at < strip.columns * element; at += vector_bytes) {
      const Vector operand = Simd::load(operands + at);
      std::byte* values = strip.values.data + at;
      for (Index left = strip.rows; left > 0; left -= 4) {
        TILEMUL_EACH (row, 4) {
          Simd::store(values, PostOpMath<Simd>::template apply<Of>(Simd::load(values), operand,
                                                                   Vector{}, Vector{}));
          values = opaque(values + strip.values.stride);
        }
      }
    }
  }

  template <class Function>
  static void update(const Strip& strip, Index row, const Function& function) {
    std::byte* const values = strip.values.at(row, 0).data;
    for (Index at = 0; at < strip.columns * element; at += vector_bytes) {
      Simd::store(values + at, function(Simd::load(values + at), at));
    }
  }
};

}  // namespace tilemul::cpu
