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
    const Input operand(inputs.operand, inputs.number);
    const Input condition(inputs.condition, inputs.alpha);
    const Vector alpha = Elementary<Simd>::constant(inputs.alpha);
    const Vector beta = Elementary<Simd>::constant(inputs.beta);
    for (Index row = 0; row < strip.rows; ++row) {
      update(strip, row, [&](Vector value, Index at) {
        return PostOpMath<Simd>::template apply<Of>(
            value, operand.get(row, at), Of == Op::select ? condition.get(row, at) : alpha, beta);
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

  static void add_partials(std::byte* sums, Index bytes, const std::byte* partials, Index count,
                           Index stride) {
    add_runs(sums, bytes, count, [&](Vector sum, Index index, Index at) {
      return sum + Simd::load(partials + (index * stride) + at);
    });
  }

  static void add_integer_partials(std::byte* sums, Index bytes, const std::byte* partials,
                                   Index count, Index stride) {
    add_runs(sums, bytes * element / 4, count, [&](Vector sum, Index index, Index at) {
      const std::byte* const partial = partials + (index * stride) + (at / (element / 4));
      if constexpr (SinglePrecision<Simd>) {
        return Vector(typename Simd::Bits(sum) + typename Simd::Bits(Simd::load(partial)));
      } else {
        return sum + decode_vector<Simd, Encoding::i32>(partial);
      }
    });
  }

 private:
  using Scalar = typename Simd::Scalar;
  using Vector = typename Simd::Vector;
  static constexpr Index element = sizeof(Scalar);
  static constexpr Index vector_bytes = sizeof(Vector);

  /// A tensor, or else a number that is read in the same way.
  class Input {
   public:
    Input(Rows tensor, double number)
        : number_(Elementary<Simd>::constant(number)),
          rows_(tensor.data != nullptr ? tensor : Rows{reinterpret_cast<std::byte*>(&number_), 0}),
          column_mask_(tensor.data != nullptr ? -1 : 0) {}
    Input(Input&&) = delete;

    [[nodiscard]] Vector get(Index row, Index at) const {
      return Simd::load(rows_.at(row, at & column_mask_).data);
    }

   private:
    Vector number_;
    Rows rows_;
    Index column_mask_;
  };

  template <class Function>
  static void update(const Strip& strip, Index row, const Function& function) {
    std::byte* const values = strip.values.at(row, 0).data;
    for (Index at = 0; at < strip.columns * element; at += vector_bytes) {
      Simd::store(values + at, function(Simd::load(values + at), at));
    }
  }

  template <class Add>
  [[gnu::flatten]] static void add_runs(std::byte* sums, Index bytes, Index count, const Add& add) {
    // A few partials per sweep: few enough streams for the hardware to prefetch each one.
    constexpr Index group = 8;
    for (Index first = 0; first < count; first += group) {
      const Index last = std::min(count, first + group);
      for (Index at = 0; at < bytes; at += vector_bytes) {
        Vector sum = Simd::load(sums + at);
        for (Index index = first; index < last; ++index) sum = add(sum, index, at);
        Simd::store(sums + at, sum);
      }
    }
  }
};

}  // namespace tilemul::cpu
