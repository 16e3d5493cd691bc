// A Hopper warp's strips of shared memory, from which TMA takes its finished rows to C while the
// next tile is multiplied.
#pragma once

#include "cuda/kernels/hopper_block.cuh"

namespace tilemul::cuda::hopper {

/// One warp's ring of strips.
class Strips {
 public:
  /// All the warps' start at `offset`.
  __device__ __forceinline__ Strips(const BlockShape& block, int offset, int warp)
      : block_(block), first_(offset + (warp * block.strips * strip_bytes)) {}

  /// The offset of the next one, once TMA has read what it held.
  __device__ __forceinline__ int take_next() {
    block_.strips == 2 ? ptx::wait_for_stores<1>() : ptx::wait_for_stores<3>();
    ptx::sync_warp();
    return first_ + ((taken_++ & (block_.strips - 1)) * strip_bytes);
  }

  /// The offset of two neighbours.
  [[nodiscard]] __device__ __forceinline__ int take_two() const {
    ptx::wait_for_stores<0>();
    ptx::sync_warp();
    return first_;
  }

  [[nodiscard]] __device__ __forceinline__ int first() const { return first_; }
  /// From one of these to the same one of the next warp's.
  [[nodiscard]] __device__ __forceinline__ int spacing() const {
    return block_.strips * strip_bytes;
  }

 private:
  const BlockShape& block_;
  int first_;
  int taken_ = 0;
};

constexpr int place_in_strip(int row, int byte) {
  return (row * box_row_bytes) + (byte ^ (row % 8 * piece_bytes));
}

template <class Stored>
inline constexpr int strip_columns = box_row_bytes / sizeof(Stored);

/// 16 columns of a warp's 16 rows, for which each lane has eight sums.
inline constexpr int square_sums = column_step / 2;

/// A bit for each square that has any of the first `columns`.
constexpr int squares_of(int columns) {
  return (1 << ((columns + column_step - 1) / column_step)) - 1;
}

/// Rounds the square that starts at column `first`. `row` is the lane's address for `stmatrix`.
template <class Half, bool IsTurned, int Count>
__device__ __forceinline__ void store_square(int row, int first, const float (&sums)[Count]) {
  const auto pair = [&](int at) {
    return ptx::pack_pair<Half>(sums[(first / 2) + at], sums[(first / 2) + at + 1]);
  };
  ptx::store_matrices<IsTurned>(address_of(row), {pair(0), pair(2), pair(4), pair(6)});
}

/// With the sums from column `first`.
template <class Stored, class Sum, int Count>
__device__ __forceinline__ void fill_strip(int strip, int first, const Sum (&sums)[Count]) {
  const int lane = fragment::lane();
  if constexpr (std::is_same_v<Stored, Sum>) {
    const fragment::Place place = fragment::place_in_sums(lane, 0);
    const int own = strip + place_in_strip(place.line, place.along * int{sizeof(Sum)});
#pragma unroll
    for (int index = 0; index < strip_columns<Sum> / 2; index += 2) {
      const int at =
          (own ^ (index / 4 * run_length * int{sizeof(Sum)})) + (index / 2 % 2 * swizzle_bytes);
      in_block<Pair<Sum>>(at) = {sums[(first / 2) + index], sums[(first / 2) + index + 1]};
    }
  } else {
    const int own = strip + place_in_strip(lane % strip_rows, lane / strip_rows * piece_bytes);
#pragma unroll
    for (int column = 0; column < strip_columns<Stored>; column += column_step)
      store_square<Stored, false>(own ^ (column * int{sizeof(Stored)}), first + column, sums);
  }
}

/// The square from column `first` goes down the strip's rows, `byte` into each.
template <class Stored, class Sum, int Count>
__device__ __forceinline__ void fill_turned(int strip, int byte, int first,
                                            const Sum (&sums)[Count]) {
  const int lane = fragment::lane();
  if constexpr (std::is_same_v<Stored, Sum>) {
#pragma unroll
    for (int index = 0; index < square_sums; ++index) {
      const fragment::Place place = fragment::place_in_sums(lane, index % 4);
      in_block<Sum>(strip + (index / 4 * swizzle_bytes) +
                    place_in_strip(place.along, byte + (place.line * int{sizeof(Sum)}))) =
          sums[(first / 2) + index];
    }
  } else {
    const int row = (lane % 8) + (lane / 16 * 8);
    store_square<Stored, true>(strip + place_in_strip(row, byte + (lane / 8 % 2 * piece_bytes)),
                               first, sums);
  }
}

/// Where a warp's sums start in C.
struct Origin {
  __device__ __forceinline__ Origin(const Job& job, const Tile& tile, Corner corner)
      : item(static_cast<int>(job.batch.offset(job.c_steps, tile.item))),
        top(static_cast<int>(tile.rows.begin) + corner.top),
        left(static_cast<int>(tile.columns.begin) + corner.left) {}

  int item;
  int top;
  int left;
};

/// A warp fills its own strips. `squares` has a bit for each that belongs in C.
template <class Stored, class Sum, int Count>
__device__ __forceinline__ void store_rows(const Job& job, Origin origin, int squares,
                                           Strips& strips, const Sum (&sums)[Count]) {
#pragma unroll
  for (int first = 0; first < 2 * Count; first += strip_columns<Stored>) {
    if (squares >> (first / column_step) == 0) break;
    const int strip = strips.take_next();
    fill_strip<Stored>(strip, first, sums);
    ptx::publish_writes();
    ptx::sync_warp();
    if (ptx::is_elected())
      ptx::store_box(address_of(strip), job.maps[2], origin.left + first, origin.top, origin.item);
  }
}

/// A row of a strip is now one column of several warps, so a warpgroup fills four strips together,
/// and each warp stores one. That leaves C in whole lines of the cache.
template <class Stored, class Sum, int Count>
__device__ __forceinline__ void store_turned(const Job& job, Origin origin, Corner corner,
                                             int squares, Strips& strips,
                                             const Sum (&sums)[Count]) {
  constexpr int warps_in_strip = strip_columns<Stored> / strip_rows;
  constexpr int strips_of_square = group_warps / warps_in_strip;
  const int quarter = (corner.top & (box_lines - 1)) / strip_rows;
  const int barrier = (corner.top & box_lines) == 0 ? 1 : 2;
#pragma unroll
  for (int first = 0; first < 2 * Count / column_step; first += warps_in_strip) {
    const int present = (squares >> first) & ((1 << warps_in_strip) - 1);
    if (present == 0) continue;
    const int own = strips.take_next();
    ptx::sync_warpgroup(barrier);
#pragma unroll
    for (int square = 0; square < warps_in_strip; ++square) {
      const int owner = (square * strips_of_square) + (quarter / warps_in_strip);
      fill_turned<Stored>(own + ((owner - quarter) * strips.spacing()),
                          quarter % warps_in_strip * strip_rows * int{sizeof(Stored)},
                          (first + square) * column_step, sums);
    }
    ptx::publish_writes();
    ptx::sync_warpgroup(barrier);
    const int square = quarter / strips_of_square;
    const int top =
        origin.top + (((quarter % strips_of_square * warps_in_strip) - quarter) * strip_rows);
    if (ptx::is_elected()) {
      ((present >> square) & 1) == 0
          ? ptx::store_nothing()
          : ptx::store_box(address_of(own), job.maps[2], top,
                           origin.left + ((first + square) * column_step), origin.item);
    }
  }
}

template <class Stored, class Sum, int Count>
__device__ __forceinline__ void store_as(const Job& job, const Work& work, Corner corner,
                                         int squares, Strips& strips, const Sum (&sums)[Count]) {
  const Origin origin(job, work.tile, corner);
  if (job.in_registers.is_turned) {
    store_turned<Stored>(job, origin, corner, squares, strips, sums);
  } else {
    store_rows<Stored>(job, origin, squares, strips, sums);
  }
}

}  // namespace tilemul::cuda::hopper
