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

/// With the sums from column `first`.
template <class Stored, class Sum, int Count>
__device__ __forceinline__ void fill_strip(int strip, int first, const Sum (&sums)[Count]) {
  const fragment::Place place = fragment::place_in_sums(fragment::lane(), 0);
  const int own = strip + place_in_strip(place.line, place.along * int{sizeof(Stored)});
#pragma unroll
  for (int index = 0; index < strip_columns<Stored> / 2; index += 2) {
    const int at =
        (own ^ (index / 4 * run_length * int{sizeof(Stored)})) + (index / 2 % 2 * swizzle_bytes);
    const Pair<Sum> pair{sums[(first / 2) + index], sums[(first / 2) + index + 1]};
    if constexpr (std::is_same_v<Stored, Sum>) {
      in_block<Pair<Sum>>(at) = pair;
    } else {
      in_block<Word>(at) = ptx::pack_pair<Stored>(pair.first, pair.second);
    }
  }
}

/// The warp has `columns` of C.
template <class Stored, class Sum, int Count>
__device__ __forceinline__ void store_as(const Job& job, const Work& work, Corner corner,
                                         int columns, Strips& strips, const Sum (&sums)[Count]) {
  const Tile& tile = work.tile;
  const int item = static_cast<int>(job.batch.offset(job.c_steps, tile.item));
  const int top = static_cast<int>(tile.rows.begin) + corner.top;
  const int left = static_cast<int>(tile.columns.begin) + corner.left;
#pragma unroll
  for (int first = 0; first < 2 * Count; first += strip_columns<Stored>) {
    if (first >= columns) break;
    const int strip = strips.take_next();
    fill_strip<Stored>(strip, first, sums);
    ptx::publish_writes();
    ptx::sync_warp();
    if (ptx::is_elected()) ptx::store_box(address_of(strip), job.maps[2], left + first, top, item);
  }
}

}  // namespace tilemul::cuda::hopper
