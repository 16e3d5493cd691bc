// The epilogue that a Hopper warp applies in its registers: alpha, scales and a row of bias.
#pragma once

#include "cuda/kernels/hopper_strips.cuh"

namespace tilemul::cuda::hopper {

/// One warp does this for the block, before the main loop, while registers are free.
__device__ __forceinline__ void fetch_bias(const Job& job, const Work& work, Corner corner,
                                           Turn turn) {
  if (!job.in_registers.has_bias) return;
  const bool is_turned = job.in_registers.is_turned;
  const Range along = is_turned ? work.tile.rows : work.tile.columns;
  const Index first =
      along.begin + (is_turned ? corner.top : corner.left) + (fragment::lane() * run_length);
  if (first < along.end) {
    control().bias[turn.index].runs[fragment::lane()] = load<float>(
        job.bias_row, job.batch, {work.tile.item, 0, first, count_from(first, along.end)});
  }
  ptx::arrive(control().has_bias[turn.index]);
}

/// One warp's. A's scales are one for each row, and B's one for each column.
struct Scales {
  BiasRow columns;
  float rows[fragment::warp_size];
};

/// Returns `scales`, which lie in shared memory.
__device__ __forceinline__ const Scales& fetch_scales(const Job& job, const Work& work,
                                                      Corner corner, Scales& scales) {
  const Tile& tile = work.tile;
  const int lane = fragment::lane();
  if (const Index column = tile.columns.begin + corner.left + (lane * run_length); column < job.n) {
    scales.columns.runs[lane] = load<float>(job.epilogue.scales[1], job.batch,
                                            {tile.item, 0, column, count_from(column, job.n)});
  }
  if (const Index row = tile.rows.begin + corner.top + lane; row < job.m) {
    scales.rows[lane] =
        load<float>(job.epilogue.scales[0], job.batch, {tile.item, row, 0, 1}).at[0];
  }
  ptx::sync_warp();
  return scales;
}

template <int Count>
__device__ __forceinline__ void apply_scales(float alpha, const Scales& scales,
                                             float (&sums)[Count]) {
#pragma unroll
  for (int index = 0; index < Count; ++index) {
    const fragment::Place place = fragment::place_in_sums(fragment::lane(), index % 4);
    sums[index] *=
        alpha * (scales.rows[place.line] * scales.columns.runs[index / 4].at[place.along]);
  }
}

template <int Count>
__device__ __forceinline__ void add_bias(const Job& job, Corner corner, Turn turn,
                                         float (&sums)[Count]) {
  if (!job.in_registers.has_bias) return;
  ptx::wait_for_phase(control().has_bias[turn.index], turn.parity);
  const auto [line, along] = fragment::place_in_sums(fragment::lane(), 0);
  if (job.in_registers.is_turned) {
    const int run = (corner.top & ((job.block.warpgroups * box_lines) - 1)) / run_length;
    const float added[2]{control().bias[turn.index].runs[run].at[line],
                         control().bias[turn.index].runs[run + 1].at[line]};
#pragma unroll
    for (int index = 0; index < Count; ++index) sums[index] += added[index / 2 % 2];
    return;
  }
#pragma unroll
  for (int index = 0; index < Count; index += 2) {
    const auto added = *reinterpret_cast<const Pair<float>*>(
        &control().bias[turn.index].runs[index / 4].at[along]);
    sums[index] += added.first;
    sums[index + 1] += added.second;
  }
}

/// What a warp has of C.
struct Portion {
  __device__ __forceinline__ Portion(const Job& job, const Work& work, Corner corner) {
    // Where the sums are turned, a warpgroup acts as one.
    const bool is_turned = job.in_registers.is_turned;
    const int top = is_turned ? corner.top & -box_lines : corner.top;
    const int rows = static_cast<int>(work.tile.rows.size());
    columns = top >= rows ? 0
                          : std::min(static_cast<int>(work.tile.columns.size()) - corner.left,
                                     job.block.columns);
    // TMA stores whole pieces of 16 bytes. All the warps of a block agree on this.
    fits_registers =
        job.in_registers.is_used && ((is_turned ? rows : columns) & (run_length - 1)) == 0;
  }

  /// At most zero if it has nothing.
  int columns;
  bool fits_registers;
};

/// `scales()` gives the warp's, and is called only if there are any.
template <class Sum, int Count, class GetScales>
__device__ __forceinline__ void finish_in_registers(const Job& job, const Work& work, Corner corner,
                                                    int squares, Turn turn, Strips& strips,
                                                    const GetScales& scales,
                                                    const Sum (&sums)[Count]) {
  const RegisterEpilogue& epilogue = job.in_registers;
  if constexpr (std::is_integral_v<Sum>) {
    if (epilogue.stays_exact) return store_as<Sum>(job, work, corner, squares, strips, sums);
  }
  float values[Count];
#pragma unroll
  for (int index = 0; index < Count; ++index) values[index] = static_cast<float>(sums[index]);
  if (epilogue.has_scales) {
    apply_scales(epilogue.alpha, scales(), values);
  } else if (epilogue.alpha != 1) {
#pragma unroll
    for (float& value : values) value *= epilogue.alpha;
  }
  add_bias(job, corner, turn, values);
  const Type type = epilogue.type;
  if (type == Type::f16) return store_as<Float16>(job, work, corner, squares, strips, values);
  if (type == Type::bf16) return store_as<BFloat16>(job, work, corner, squares, strips, values);
  store_as<float>(job, work, corner, squares, strips, values);
}

}  // namespace tilemul::cuda::hopper
