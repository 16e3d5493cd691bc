// The main loop for a B of 8 or 4 bits, which is decoded in registers against an A of 16 bits.
//
// A code less its zero point is exact in 16 bits, but its product with a scale is not. So a scale
// that varies along K multiplies the sum of each period, in f32. Without one, the instructions and
// their operands are those of the dense loop, and so are the bits.
#pragma once

#include "cuda/kernels/attribute_copier.cuh"
#include "cuda/kernels/pair_decoders.cuh"
#include "cuda/kernels/persistent.cuh"

namespace tilemul::cuda {

template <class Half, int Rows>
struct NarrowLoop {
  /// Each warp has columns of its own, so nothing is decoded twice.
  using Shape = Tiling<Rows, 128, 1, 4, 2 * narrow_depth, Rows == 16 ? 4 : 3>;
  using Sum = float;
  using Sums = typename Shape::template Sums<Sum>;
  static constexpr bool is_narrow = true;
  static constexpr int depth = narrow_depth;
  static constexpr int across = Shape::warp_columns / fragment::columns;

  static constexpr int b_offset = Rows * Shape::depth_bytes;
  static constexpr int b_scale_offset = b_offset + (Shape::columns * narrow_depth);
  static constexpr int zero_point_offset = b_scale_offset + AttributeCopier<Shape::columns>::bytes;
  static constexpr int a_scale_offset = zero_point_offset + AttributeCopier<Shape::columns>::bytes;
  static constexpr int stage_bytes = round_up(a_scale_offset + AttributeCopier<Rows>::bytes, 128);

  /// One step's fragments of B. Two k of a column are `bits` / 4 bytes.
  template <Type Of, class Codes>
  __device__ __forceinline__ static void decode(Word (&b)[across][2], int unit, int base,
                                                int step) {
    const auto read = [&]<int Unit>(std::integral_constant<int, Unit>) {
      constexpr auto offset = [](int line, int pair) {
        return stage_offset(Shape::columns, narrow_depth / 2 * sizeof(Codes), Unit, line,
                            pair * sizeof(Codes));
      };
      const int at_step = combined(base, offset(0, 8 * step));
#pragma unroll
      for (int word = 0; word < 2 * across; ++word) {
        b[word / 2][word % 2] =
            in_shared<Codes>(combined(at_step, offset(word / 2 * fragment::columns, word % 2 * 4)));
      }
    };
    unit == 0 ? read(std::integral_constant<int, 0>()) : read(std::integral_constant<int, 4>());
#pragma unroll
    for (int word = 0; word < 2 * across; ++word)
      b[word / 2][word % 2] = decode_pair<Half, Of>(b[word / 2][word % 2]);
  }

  __device__ __forceinline__ static void decode(const Feed& feed, Word (&b)[across][2], int base,
                                                int step) {
    switch (feed.type) {
      case Type::i4:
        return decode<Type::i4, std::uint8_t>(b, feed.unit, base, step);
      case Type::u4:
        return decode<Type::u4, std::uint8_t>(b, feed.unit, base, step);
      case Type::e2m1:
        return decode<Type::e2m1, std::uint8_t>(b, feed.unit, base, step);
      case Type::i8:
        return decode<Type::i8, std::uint16_t>(b, feed.unit, base, step);
      case Type::u8:
        return decode<Type::u8, std::uint16_t>(b, feed.unit, base, step);
      case Type::e4m3:
        return decode<Type::e4m3, std::uint16_t>(b, feed.unit, base, step);
      case Type::e5m2:
        return decode<Type::e5m2, std::uint16_t>(b, feed.unit, base, step);
      default:
        return decode<Type::hif8, std::uint16_t>(b, feed.unit, base, step);
    }
  }

  __device__ __forceinline__ static void subtract_zero_points(Word (&b)[across][2], int stage,
                                                              int entry) {
    const int column = Shape::left() + fragment::place_in_b(fragment::lane(), 0).line;
    const int first = stage + zero_point_offset + (4 * ((entry * Shape::columns) + column));
#pragma unroll
    for (int index = 0; index < across; ++index) {
      const Word minus = in_shared<Word>(first + (4 * index * fragment::columns));
      b[index][0] = add_pairs<Half>(b[index][0], minus);
      b[index][1] = add_pairs<Half>(b[index][1], minus);
    }
  }

  /// sums += period * scales, and the period starts again.
  template <bool ScalesA>
  __device__ __forceinline__ static void add_scaled(const Job& job, Sums& sums, Sums& period,
                                                    int stage, int entry) {
    const fragment::Place place = fragment::place_in_sums(fragment::lane(), 0);
    const int a_first = stage + a_scale_offset + (4 * ((entry * Rows) + place.line));
    const int b_first =
        stage + b_scale_offset + (4 * ((entry * Shape::columns) + Shape::left() + place.along));
#pragma unroll
    for (int index = 0; index < across; ++index) {
      const auto b_scales =
          job.b_scale.elements.is_given
              ? in_shared<Singles::Neighbours>(b_first + (4 * index * fragment::columns))
              : Singles::Neighbours{1, 1};
#pragma unroll
      for (int held = 0; held < Rows / 4; ++held) {
        float scale = held % 2 == 0 ? b_scales.first : b_scales.second;
        if (ScalesA) scale *= in_shared<float>(a_first + (4 * 8 * (held / 2)));
        float& sum = sums[held / 4][index][held % 4];
        sum = std::fma(std::exchange(period[held / 4][index][held % 4], 0.0F), scale, sum);
      }
    }
  }

  __device__ __forceinline__ static void take_in_stage(const Job& job, Sums& sums, Sums& period,
                                                       int stage, int a_lane, int b_lane) {
    typename TensorCores<Half>::template Operand<typename Shape::ShareOfA> a;
    Word b[across][2];
    int entry = 0;
#pragma unroll 1
    for (int step = 0; step < narrow_depth / least_group; ++step) {
      a.load(job.a.unit, stage + a_lane, step);
      decode(job.b, b, stage + b_lane, step);
      if (job.b_zero_point.elements.is_given) subtract_zero_points(b, stage, entry);
      fragment::multiply<Half, Half>(period, a.words, b);
      if ((((step + 1) * least_group) & (job.period - 1)) != 0) continue;
      if (job.a_scale.elements.is_given) {
        add_scaled<true>(job, sums, period, stage, entry);
      } else if (job.b_scale.elements.is_given) {
        add_scaled<false>(job, sums, period, stage, entry);
      }
      ++entry;
    }
  }

  __device__ __forceinline__ static void run(const Job& job, const Work& work, Sums& sums) {
    const Tile& tile = work.tile;
    const int b_depth_bytes = narrow_depth * job.b.bits / 8;
    StageCopier<Rows, Shape::depth_bytes, Shape::threads> a_copier(
        job.a, job.a_walk, job.batch.offset(job.a.batch, tile.item), tile.rows, work.depth);
    StageCopier<Shape::columns, narrow_depth, Shape::threads, true> b_copier(
        job.b, job.b_walk, job.batch.offset(job.b.batch, tile.item), tile.columns, work.depth);
    AttributeCopier<Rows> a_scales(job.a_scale, job, work, tile.rows);
    AttributeCopier<Shape::columns> b_scales(job.b_scale, job, work, tile.columns);
    AttributeCopier<Shape::columns> zero_points(job.b_zero_point, job, work, tile.columns);

    const int a_lane =
        TensorCores<Half>::template Operand<typename Shape::ShareOfA>::lane_offset(job.a.unit, 0);
    const fragment::Place place = fragment::place_in_b(fragment::lane(), 0);
    const int b_lane =
        b_offset + stage_offset(Shape::columns, b_depth_bytes, job.b.unit,
                                Shape::left() + place.line, place.along * job.b.bits / 4);
    constexpr int lead = (Shape::stages - 1) * narrow_depth;
    const auto stage_of = [](int k) {
      return stages_offset +
             (static_cast<int>(static_cast<unsigned>(k) / narrow_depth % Shape::stages) *
              stage_bytes);
    };
    Sums period = {};
    const int end = static_cast<int>(work.depth.size());
#pragma unroll 1
    for (int k = -lead; k < end; k += narrow_depth) {
      if (k >= 0) {
        ptx::wait_for_copies<Shape::stages - 2>();
        const auto as_f32 = [](float scale) { return bits_as<Word>(scale); };
        a_scales.convert(job, stage_of(k) + a_scale_offset, as_f32);
        b_scales.convert(job, stage_of(k) + b_scale_offset, as_f32);
        zero_points.convert(job, stage_of(k) + zero_point_offset,
                            [](float zero) { return ptx::pack_pair<Half>(-zero, -zero); });
        // Past this barrier the stage is whole, and no warp reads the one before it again.
        ptx::sync_block();
      }
      const int filled = stage_of(k + lead);
      a_copier.copy_next(filled);
      b_copier.copy_next(filled + b_offset);
      a_scales.copy_next(job, work, filled + a_scale_offset, k + lead);
      b_scales.copy_next(job, work, filled + b_scale_offset, k + lead);
      zero_points.copy_next(job, work, filled + zero_point_offset, k + lead);
      ptx::commit_copies();
      if (k >= 0) take_in_stage(job, sums, period, stage_of(k), a_lane, b_lane);
    }
    // With scales, all of it has been added already.
#pragma unroll
    for (int index = 0; index < Rows / 4 * across; ++index) {
      sums[index / 4 / across][index / 4 % across][index % 4] +=
          period[index / 4 / across][index / 4 % across][index % 4];
    }
  }
};

}  // namespace tilemul::cuda
