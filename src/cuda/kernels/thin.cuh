// The kernel for a few rows against packed 4-bit integers, whose time should go to reading them.
//
// The codes go from global memory straight to registers, and are the instruction's A, so that eight
// rows waste nothing. A block takes only 32 columns and its warps share K, so a layer's weights
// fill the device without a fold. An instruction takes its k in the order that is cheapest to
// decode.
#pragma once

#include <new>

#include "cuda/kernels/hopper_ptx.cuh"
#include "cuda/kernels/pair_decoders.cuh"
#include "cuda/kernels/persistent.cuh"

namespace tilemul::cuda::thin {

inline constexpr int columns = 32;
inline constexpr int most_warps = 16;
/// The steps whose reads each warp has under way.
inline constexpr int most_ahead = 4;

using Strip = StripShare<float, columns>;

/// A lane's share of 32 k: eight k of four columns, and the same eight of one row in every eight.
template <int Rows>
struct Step {
  Several<Word, 4> codes;
  Several<Word, 4> rows[Rows / 8];
  Several<Word, 2> scales;
  Word zero_points;
};

/// A lane's rows, from eight apart, and for each the instruction's sums over two pairs of columns.
template <int Rows>
using Sums = float[Rows / 8][2][4];

/// A zero point is its byte, with these bits flipped, plus an offset. A lone one has no bytes.
struct ZeroPoints {
  __device__ __forceinline__ ZeroPoints(const Job& job, const Work& work) {
    const Elements& given = job.b_zero_point.elements;
    if (!given.is_given) return;
    if (given.rows.is_broadcast()) {
      offset = load<float>(given, job.batch, {work.tile.item, 0, 0, 1}).at[0];
    } else if (given.type == Type::i8) {
      flip = 0x80;
      offset = -128;
    }
  }

  Word flip = 0;
  float offset = 0;
};

/// Where one lane reads. What lies outside the tile is replaced by its first row or columns.
template <int Rows>
class StepReader {
 public:
  __device__ __forceinline__ StepReader(const Job& job, const Work& work) : job_(job) {
    const Tile& tile = work.tile;
    const auto [line, octet] = fragment::place_in_b(fragment::lane(), 0);
    const Index column = tile.columns.begin + (4 * line < tile.columns.size() ? 4 * line : 0);
    codes_ = job.b.data + job.batch.offset(job.b.batch, tile.item) +
             ((column >> 4) * job.b.panel_stride) + (octet * octet_bytes) + ((column & 15) * 4);
#pragma unroll
    for (int eight = 0; eight < Rows / 8; ++eight) {
      const int row = (8 * eight) + line < tile.rows.size() ? (8 * eight) + line : 0;
      rows_[eight] = job.a.data + job.batch.offset(job.a.batch, tile.item) +
                     ((tile.rows.begin + row) * job.a.stride) + (octet * piece_bytes);
    }
    const auto first_of = [&](const Elements& tensor) {
      return tensor.data + (tensor.row_offset(job.batch, tile.item, column) >> 1);
    };
    scales_ = first_of(job.b_scale.elements);
    const Elements& zero_points = job.b_zero_point.elements;
    if (!zero_points.rows.is_broadcast()) zero_points_ = first_of(zero_points);
  }

  template <bool HasZeroPoints>
  __device__ __forceinline__ void read(Step<Rows>& step, unsigned k) const {
    step.codes = ptx::read_global<Several<Word, 4>>(codes_ + (Index{k / 8} * octet_bytes));
    const Index group = Index{k >> job_.group_shift} * attribute_bytes;
    step.scales = ptx::read_global<Several<Word, 2>>(scales_ + group);
    if (HasZeroPoints && zero_points_ != nullptr)
      step.zero_points = ptx::read_global<Word>(zero_points_ + group);
#pragma unroll
    for (int eight = 0; eight < Rows / 8; ++eight)
      step.rows[eight] = ptx::read_global<Several<Word, 4>>(rows_[eight] + (Index{k} * 2));
  }

 private:
  /// Eight k of a panel, and one group of a block of scales or zero points.
  static constexpr int octet_bytes = 64;
  static constexpr int attribute_bytes = 32;

  const Job& job_;
  const std::byte* codes_;
  const std::byte* rows_[Rows / 8];
  const std::byte* scales_;
  const std::byte* zero_points_ = nullptr;
};

/// Pair `i` of a column has its k number `i` and `i` + 4.
template <class Half, bool HasZeroPoints, int Rows>
__device__ __forceinline__ void decode(const Job& job, const Step<Rows>& step,
                                       ZeroPoints zero_points, int column, Word (&pairs)[4]) {
  // As `integer_pair`, with the sign chosen at run time.
  constexpr int base = std::is_same_v<Half, Float16> ? 1024 : 128;
  constexpr Word bases = pair_of<Half>(base);
  constexpr Word unsigned_offsets = pair_of<Half>(-base);
  constexpr Word signed_offsets = pair_of<Half>(-base - 8);
  const bool is_signed = job.b.type == Type::i4;
#pragma unroll
  for (int pair = 0; pair < 4; ++pair) {
    const Word codes = (step.codes.at[column] >> (4 * pair)) & 0x000F'000FU;
    pairs[pair] = add_pairs<Half>(codes ^ (is_signed ? bases | 0x0008'0008U : bases),
                                  is_signed ? signed_offsets : unsigned_offsets);
  }
  if constexpr (HasZeroPoints) {
    const Word byte = (step.zero_points >> (8 * column)) & 0xFFU;
    const float zero = static_cast<float>(byte ^ zero_points.flip) + zero_points.offset;
    const Word minus = ptx::pack_pair<Half>(-zero, -zero);
#pragma unroll
    for (Word& pair : pairs) pair = add_pairs<Half>(pair, minus);
  }
}

template <class Half, class Scale, bool HasZeroPoints, int Rows>
__device__ __forceinline__ void multiply(const Job& job, const Step<Rows>& step,
                                         ZeroPoints zero_points, Sums<Rows>& sums) {
#pragma unroll
  for (int two = 0; two < 2; ++two) {
    Word first[4];
    Word second[4];
    decode<Half, HasZeroPoints>(job, step, zero_points, 2 * two, first);
    decode<Half, HasZeroPoints>(job, step, zero_points, (2 * two) + 1, second);
    const float scales[2]{ptx::low_half<Scale>(step.scales.at[two]),
                          ptx::low_half<Scale>(step.scales.at[two] >> 16U)};
#pragma unroll
    for (int eight = 0; eight < Rows / 8; ++eight) {
      const Word(&row)[4] = step.rows[eight].at;
      float part[4] = {};
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        ptx::mma(Half{}, Half{}, part,
                 {first[2 * half], second[2 * half], first[(2 * half) + 1], second[(2 * half) + 1]},
                 {ptx::pick_bytes(row[half], row[half + 2], 0x5410),
                  ptx::pick_bytes(row[half], row[half + 2], 0x7632)});
      }
#pragma unroll
      for (int index = 0; index < 4; ++index)
        sums[eight][two][index] = std::fma(part[index], scales[index / 2], sums[eight][two][index]);
    }
  }
}

/// The warps take the steps in turn.
template <class Half, class Scale, bool HasZeroPoints, int Rows>
__device__ __forceinline__ void accumulate(const Job& job, const Work& work,
                                           const StepReader<Rows>& reader, ZeroPoints zero_points,
                                           Sums<Rows>& sums) {
  static_assert(thin_depth == fragment::warp_size);
  const unsigned stride = ptx::threads_in_block();
  const auto end = static_cast<unsigned>(work.depth.end);
  auto k = static_cast<unsigned>(work.depth.begin) + (fragment::warp() * thin_depth);
  // Zero points would leave too few registers.
  constexpr int ahead = most_ahead - (HasZeroPoints && Rows > 8 ? 1 : 0);
  Step<Rows> steps[ahead] = {};
#pragma unroll
  for (int next = 0; next < ahead; ++next) {
    if (k + (next * stride) < end)
      reader.template read<HasZeroPoints>(steps[next], k + (next * stride));
  }
#pragma unroll 1
  for (; k + (((2 * ahead) - 1) * stride) < end; k += ahead * stride) {
#pragma unroll
    for (int next = 0; next < ahead; ++next) {
      multiply<Half, Scale, HasZeroPoints>(job, steps[next], zero_points, sums);
      reader.template read<HasZeroPoints>(steps[next], k + ((ahead + next) * stride));
    }
  }
#pragma unroll 1
  while (k < end) {
#pragma unroll
    for (int next = 0; next < ahead; ++next, k += stride) {
      if (k >= end) break;
      multiply<Half, Scale, HasZeroPoints>(job, steps[next], zero_points, sums);
      if (k + (ahead * stride) < end)
        reader.template read<HasZeroPoints>(steps[next], k + (ahead * stride));
    }
  }
}

/// Each warp leaves its sums in a strip, and the first strip gets the sum of them all.
template <int Rows>
__device__ __forceinline__ void add_warps(const Sums<Rows>& sums) {
  const auto [line, row] = fragment::place_in_sums(fragment::lane(), 0);
  const auto at = [](int strip, int down, int column) {
    return stages_offset + (strip * Strip::bytes) + (4 * ((down * Strip::stride) + column));
  };
#pragma unroll
  for (int held = 0; held < Rows / 4; ++held) {
    const float(&own)[2][4] = sums[held / 2];
    const int odd = held % 2;
    in_shared<Several<float, 4>>(at(fragment::warp(), (held / 2 * 8) + row + odd, 4 * line)) = {
        {own[0][odd], own[0][odd + 2], own[1][odd], own[1][odd + 2]}};
  }
  ptx::sync_block();
  const int threads = ptx::threads_in_block();
  for (int element = ptx::thread_index(); element < Rows * columns; element += threads) {
    float total = 0;
#pragma unroll 4
    for (int warp = 0; warp < threads / fragment::warp_size; ++warp)
      total += in_shared<float>(at(warp, element / columns, element % columns));
    in_shared<float>(at(0, element / columns, element % columns)) = total;
  }
  ptx::sync_block();
}

template <class Half, int Rows>
__global__ void __launch_bounds__(most_warps* fragment::warp_size, 1)
    multiply_tiles(const __grid_constant__ Job job) {
  for_each_work(job, [&](const Work& work) {
    const StepReader<Rows> reader(job, work);
    ptx::wait_for_earlier_kernels();
    const ZeroPoints zero_points(job, work);
    Sums<Rows> sums = {};
    choose<Float16, BFloat16>(job.b_scale.elements.type == Type::f16, [&]<class Scale>(Scale) {
      job.b_zero_point.elements.is_given
          ? accumulate<Half, Scale, true, Rows>(job, work, reader, zero_points, sums)
          : accumulate<Half, Scale, false, Rows>(job, work, reader, zero_points, sums);
    });
    add_warps<Rows>(sums);
    if (fragment::warp() == 0) drain_strip<float, columns>(job, work, stages_offset, 0, 0);
  });
}

template <class Half, int Rows>
Kernel kernel_of(Math math, int warps) {
  return {math,
          Reader::thin,
          Rows,
          columns,
          warps * thin_depth,
          most_ahead + 1,
          warps * fragment::warp_size,
          stages_offset + (warps * Strip::bytes),
          &multiply_tiles<Half, Rows>};
}

}  // namespace tilemul::cuda::thin
