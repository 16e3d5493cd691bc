// The passes over f32 values that find their scales.
#pragma once

#include "cpu/kernels/codecs/wide.hpp"

namespace tilemul::cpu {

template <class Simd>
class Quantizing {
 public:
  [[gnu::flatten]] static void find_extremes(const Strip& given, Runs runs, Extremes extremes) {
    const Strip strip = given;
    if (runs.width == 1) {
      for (Index column = 0; column < strip.columns; column += Simd::lanes) {
        Bounds bounds;
        std::memcpy(&bounds.highest, extremes.highest + column, vector_bytes);
        std::memcpy(&bounds.lowest, extremes.lowest + column, vector_bytes);
        bounds.take_in(strip, column, strip.columns - column);
        std::memcpy(extremes.highest + column, &bounds.highest, vector_bytes);
        std::memcpy(extremes.lowest + column, &bounds.lowest, vector_bytes);
      }
      return;
    }
    for_each_run(strip.columns, runs, [&](Index run, Range columns) {
      Bounds bounds{{extremes.highest[run]}, {extremes.lowest[run]}};
      for (Index column = columns.begin; column < columns.end; column += Simd::lanes) {
        bounds.take_in(strip, column, columns.end - column);
      }
      extremes.highest[run] = greatest_lane(bounds.highest);
      extremes.lowest[run] = greatest_lane(bounds.lowest);
    });
  }

  [[gnu::flatten]] static void quantize_runs(const std::byte* values, Index count, Index width,
                                             std::byte* codes, std::byte* scales) {
    // All the scales come first, so that no division waits for the one before.
    for_each_run(count, {width, 0}, [&](Index run, Range part) {
      VectorOf<std::int32_t, Simd::lanes> largest = {};
      for_each_vector(values, part, [&](Index /*column*/, Vector loaded, Index /*live*/) {
        const auto magnitude = decltype(largest)(Elementary<Simd>::abs(loaded));
        largest = largest > magnitude ? largest : magnitude;
      });
      auto magnitude = __builtin_bit_cast(float, greatest_lane(largest));
      if (magnitude == std::numeric_limits<float>::max()) magnitude = largest_magnitude_for_int8;
      const float scale = magnitude == 0 ? 1 : magnitude / 127;
      std::memcpy(scales + (run * element), &scale, sizeof scale);
    });
    for_each_run(count, {width, 0}, [&](Index run, Range part) {
      const Vector scale = Simd::broadcast(scales + (run * element));
      for_each_vector(values, part, [&](Index column, Vector loaded, Index live) {
        std::byte last[Simd::lanes];
        Simd::store_u8(live == Simd::lanes ? codes + column : last,
                       NarrowEncoder<Simd, Type::i8>::encode(loaded / scale));
        for (Index lane = 0; lane < live && live < Simd::lanes; ++lane)
          codes[column + lane] = last[lane];
      });
    });
  }

 private:
  using Vector = typename Simd::Vector;
  static constexpr Index element = sizeof(float);
  static constexpr Index vector_bytes = sizeof(Vector);

  template <class Visit>
  static void for_each_vector(const std::byte* values, Range part, const Visit& visit) {
    Index column = part.begin;
    for (; column + Simd::lanes <= part.end; column += Simd::lanes)
      visit(column, Simd::load(values + (column * element)), Simd::lanes);
    if (column < part.end) {
      visit(column, Simd::load_first(values + (column * element), part.end - column),
            part.end - column);
    }
  }

  struct Bounds {
    VectorOf<std::int32_t, Simd::lanes> highest;
    VectorOf<std::uint32_t, Simd::lanes> lowest;

    void take_in(const Strip& strip, Index column, Index count) {
      for (Index row = 0; row < strip.rows; ++row) {
        const std::byte* const at = strip.values.at(row, column * element).data;
        const Vector values = count >= Simd::lanes ? Simd::load(at) : Simd::load_first(at, count);
        const auto with_sign = __builtin_bit_cast(decltype(highest), values);
        const auto without = __builtin_bit_cast(decltype(lowest), values);
        highest = highest > with_sign ? highest : with_sign;
        lowest = lowest > without ? lowest : without;
      }
    }
  };

  static auto greatest_lane(auto lanes) {
    return join_lanes<Simd>(lanes, [](auto a, auto b) { return a > b ? a : b; });
  }
};

}  // namespace tilemul::cpu
