// The kernels that prepare a product's operands and output.
#include "cuda/kernels/fold.cuh"
#include "format/summation.hpp"

namespace tilemul::cuda {
namespace {

__device__ __forceinline__ Index thread_in_grid() {
  return (Index{ptx::block_index()} * Passes::threads) + ptx::thread_index();
}
__device__ __forceinline__ Index threads_in_grid() {
  return Index{ptx::block_count()} * Passes::threads;
}

/// Takes the remainder off `number`, and returns it.
__device__ __forceinline__ Index split_off(Index& number, Index count) {
  const Index quotient = quick_quotient(number, count);
  return std::exchange(number, quotient) - (quotient * count);
}

__device__ __forceinline__ void copy_codes(const StagingJob& job, Spot spot) {
  const int bits = job.codes.bits;
  const Index from = job.codes.row_offset(job.batch, spot.item, spot.row);
  const Index to = job.target.row_offset(job.batch, spot.item, spot.row);
  const Run<Word> codes = read_codes(job.codes, bits, from, spot.column, spot.count);
  if (bits >= 8) {
    write_codes(job.target, bits, to, spot.column, run_length, codes);
    return;
  }
  Word word = 0;
#pragma unroll
  for (int at = 0; at < run_length; ++at) word |= (codes.at[at] & 0xFU) << (4 * at);
  ptx::write_global(const_cast<std::byte*>(job.target.data) + ((to + spot.column) / 2), word);
}

template <class Float>
__device__ __forceinline__ void copy_values(const StagingJob& job, Spot spot) {
  Run<Float> values = load<Float>(job.codes, job.batch, spot);
  if (job.rounds_to_tf32) {
    values = each(
        [](Float x) -> Float {
          return tile::value_of(tile::element_of<tile::Tf32>(static_cast<float>(x)));
        },
        values);
  }
  if (job.zero_point.is_given) {
    values = each([](Float x, Float zero) { return x - zero; }, values,
                  load<Float>(job.zero_point, job.batch, spot));
  }
  if (job.scale.is_given) values = values * load<Float>(job.scale, job.batch, spot);
  // The lines are padded to whole runs.
  spot.count = run_length;
  store(job.target, job.batch, spot, values, false);
}

__global__ void __launch_bounds__(Passes::threads, 2)
    stage(const __grid_constant__ StagingJob job) {
  const Index runs = ceil_div(job.depth, run_length);
  const Index all = job.batch.count() * job.lines * runs;
  for (Index task = thread_in_grid(); task < all; task += threads_in_grid()) {
    Index item = task;
    const Index inner = split_off(item, job.across_lines ? job.lines : runs);
    const Index outer = split_off(item, job.across_lines ? runs : job.lines);
    const Index k = (job.across_lines ? outer : inner) * run_length;
    const Spot spot{item, job.across_lines ? inner : outer, k, count_from(k, job.depth)};
    if (job.copies_codes) {
      copy_codes(job, spot);
    } else if (job.target.type == Type::f64) {
      copy_values<double>(job, spot);
    } else {
      copy_values<float>(job, spot);
    }
  }
}

__global__ void __launch_bounds__(Passes::threads, 2)
    sum_lines(const __grid_constant__ SummingJob job) {
  const Index lines = job.batch.count() * job.lines;
  const Index all = lines * ceil_div(job.depth, Passes::summed_depth);
  for (Index task = thread_in_grid() / fragment::warp_size; task < all;
       task += threads_in_grid() / fragment::warp_size) {
    Index part = task;
    const Index line = split_off(part, lines);
    Index item = line;
    const Index row = split_off(item, job.lines);
    const Range depth =
        Range{0, job.depth}.slice(part * Passes::summed_depth, Passes::summed_depth);
    // So few bytes add up exactly in f32.
    float sum = 0;
    for (Index k = depth.begin + (fragment::lane() * run_length); k < depth.end;
         k += fragment::warp_size * run_length) {
      const Spot spot{item, row, k, count_from(k, depth.end)};
      const Run<float> codes = load<float>(job.codes, job.batch, spot);
#pragma unroll
      for (int at = 0; at < run_length; ++at) sum += at < spot.count ? codes.at[at] : 0;
    }
    for (int mask = 1; mask < fragment::warp_size; mask *= 2) sum += ptx::exchange(sum, mask);
    if (fragment::lane() == 0) ptx::add_atomically(job.sums + line, static_cast<Index>(sum));
  }
}

/// From the bits of a group's largest magnitude.
__device__ __forceinline__ float scale_for(Word largest) {
  if (largest == 0x7F7F'FFFFU) return largest_magnitude_for_int8 / 127;
  return largest == 0 ? 1 : bits_as<float>(largest) / 127;
}

/// As many lanes as a group has runs, up to a warp, take one group together.
__global__ void __launch_bounds__(Passes::threads, 2)
    quantize(const __grid_constant__ QuantizingJob job) {
  int team = 1;
  while (team < fragment::warp_size && team * run_length < job.group) team *= 2;
  const Index groups = ((job.depth - 1) / job.group) + 1;
  const Index all = job.batch.count() * job.lines * groups;
  for (Index thread = thread_in_grid(); (thread - fragment::lane()) / team < all;
       thread += threads_in_grid()) {
    const Index task = thread / team;
    Index line = task;
    const Index group = split_off(line, groups);
    Index item = line;
    const Index row = split_off(item, job.lines);
    const Range depth = Range{0, task < all ? job.depth : 0}.slice(group * job.group, job.group);
    const auto for_each_value = [&](const auto& use) {
      for (Index k = depth.begin + (thread % team * run_length); k < depth.end;
           k += team * run_length) {
        const Spot spot{item, row, k, count_from(k, depth.end)};
        const Run<float> values = load<float>(job.floats, job.batch, spot);
#pragma unroll
        for (int at = 0; at < run_length; ++at) {
          if (at < spot.count) use(k + at, values.at[at]);
        }
      }
    };
    // Compared as bits, a NaN is the largest magnitude of all.
    Word largest = 0;
    for_each_value(
        [&](Index, float x) { largest = std::max(largest, bits_as<Word>(x) & 0x7FFF'FFFFU); });
    for (int mask = 1; mask < team; mask *= 2)
      largest = std::max(largest, ptx::exchange(largest, mask));
    const float scale = scale_for(largest);
    if (task < all && thread % team == 0) ptx::write_global(job.scales + task, scale);
    for_each_value([&](Index k, float x) {
      ptx::write_global(job.codes + (line * job.depth) + k,
                        static_cast<std::uint8_t>(encode_integer<std::int8_t>(x / scale)));
    });
  }
}

__global__ void __launch_bounds__(Passes::threads, 2)
    clear_padding(const __grid_constant__ PaddingJob job) {
  const Index below = job.spare_rows.size() * job.spare_columns.end;
  const Index each_item = below + (job.spare_rows.begin * job.spare_columns.size());
  for (Index task = thread_in_grid(); task < job.batch.count() * each_item;
       task += threads_in_grid()) {
    Index item = task;
    Index row = split_off(item, each_item);
    Index column = 0;
    if (row < below) {
      column = split_off(row, job.spare_columns.end);
      row += job.spare_rows.begin;
    } else {
      row -= below;
      column = job.spare_columns.begin + split_off(row, job.spare_columns.size());
    }
    store(job.c, job.batch, {item, row, column, 1}, run_of(0.0F), false);
  }
}

}  // namespace

const Passes& passes() {
  static const Passes all{&quantize,    &stage,        &sum_lines,         &clear_padding,
                          &fold<float>, &fold<double>, &fold<std::int32_t>};
  return all;
}

}  // namespace tilemul::cuda
