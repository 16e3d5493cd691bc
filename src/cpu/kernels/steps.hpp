// Element-wise passes over finished sums: the steps of the epilogue, and the fold's additions.
#pragma once

#include "cpu/kernels/prelude.hpp"

namespace tilemul::cpu {

template <class Simd>
struct Steps {
  using Scalar = typename Simd::Scalar;
  using Vector = typename Simd::Vector;
  static constexpr Index vector_bytes = sizeof(Vector);

  static void scale(const Strip& strip, Rows /*operand*/, double factor) {
    const auto alpha = static_cast<Scalar>(factor);
    apply(strip, strip.values, [&](Vector value, Vector) { return value * alpha; });
  }

  static void add(const Strip& strip, Rows operand, double /*factor*/) {
    apply(strip, operand, [](Vector value, Vector other) { return value + other; });
  }

  static void add_scaled(const Strip& strip, Rows operand, double factor) {
    const Vector beta = Simd::splat(static_cast<Scalar>(factor));
    apply(strip, operand, [&](Vector value, Vector old) { return Simd::fma(beta, old, value); });
  }

  static void add_partials(std::byte* sums, Index bytes, const std::byte* partials, Index count,
                           Index stride) {
    // A few partials per sweep: few enough streams for the hardware to prefetch each one.
    constexpr Index group = 8;
    for (Index first = 0; first < count; first += group) {
      const Index last = std::min(count, first + group);
      for (Index at = 0; at < bytes; at += vector_bytes) {
        Vector sum = Simd::load(sums + at);
        for (Index index = first; index < last; ++index) {
          sum += Simd::load(partials + (index * stride) + at);
        }
        Simd::store(sums + at, sum);
      }
    }
  }

 private:
  template <class Function>
  [[gnu::flatten]] static void apply(Strip strip, Rows operand, const Function& function) {
    const Index bytes = strip.columns * Index{sizeof(Scalar)};
    for (Index row = 0; row < strip.rows; ++row) {
      std::byte* values = strip.values.at(row, 0).data;
      const std::byte* others = operand.at(row, 0).data;
      for (Index at = 0; at < bytes; at += vector_bytes) {
        Simd::store(values + at, function(Simd::load(values + at), Simd::load(others + at)));
      }
    }
  }
};

}  // namespace tilemul::cpu
