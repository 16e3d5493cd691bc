// A block's time is about that of its arithmetic, of its reads, or of their latency, whichever is
// longest.
#include "cuda/cost.hpp"

#include <algorithm>
#include <cmath>

namespace tilemul::cuda {
namespace {

/// In the order of `Reader`. Devices differ only in the rate of their arithmetic.
// clang-format off
constexpr std::array<Rates, 5> rates_by_reader{{
    {4500, 0, 300, 0.83, 0, 0.1, 0, 0.012, 0.012, 0.02, 0.1, 0.3,
     0.00033, 1200, 6, 700, 0.03, 2, 0.02, 4000, 0.015, 30, 3000, 1.45},
    {6000, 0, 1000, 0.8, 0, 0.1, 0.042, 0.005, 0.005, 0.005, 0.1, 0.3,
     0.00033, 3000, 6, 3000, 0.03, 2, 0.02, 3000, 0.015, 30, 3000, 1.45},
    {3000, 50, 1200, 0.63, 0.65, 0.1, 0, 0.005, 0.012, 0.013, 0.1, 0.3,
     0.00032, 450, 25, 300, 0.015, 2, 0.01, 2800, 0.012, 30, 3000, 1.45},
    {3000, 0, 500, 0.6, 0, 0.1, 0.015, 0.008, 0.002, 0.004, 0.1, 0.3,
     0.00033, 2000, 20, 1000, 0.03, 2, 0.02, 2800, 0.015, 30, 3000, 1.45},
    {2000, 50, 600, 0.63, 0.65, 0.1, 0, 0.005, 0.012, 0.013, 0.1, 0.3,
     0.00032, 450, 25, 400, 0.015, 2, 0.01, 300, 0.012, 30, 3000, 1.45},
}};
// clang-format on

/// Operands of this size find nothing of the last product's in L2.
constexpr double uncached_bytes = 48 * mebibyte;

double multiply_adds_per_cycle(const Chip& chip, const Kernel& kernel) {
  const bool is_for_servers = chip.architecture % 10 == 0 && chip.architecture < 110;
  double halves = is_for_servers ? 1024 : 512;
  // Hopper's tensor cores run at their full rate only under `wgmma`.
  if (chip.architecture == 90) halves = uses_tma(kernel.reader) ? 2048 : 1280;
  switch (kernel.math) {
    case Math::float8:
    case Math::bytes:
      return 2 * halves;
    case Math::tf32:
      return halves / 2;
    case Math::f32:
      return chip.architecture == 80 ? 64 : 128;
    case Math::f64:
      return is_for_servers ? 64 : 2;
    default:
      return halves;
  }
}

/// A little over the largest, since work that overlaps still gets in its own way.
template <class... Times>
double overlapped(Times... times) {
  return std::sqrt(std::sqrt(((times * times * times * times) + ...)));
}

/// One kernel's blocks on one product.
class Blocks {
 public:
  Blocks(const Rates& rates, const Chip& chip, const Kernel& kernel, const Load& load)
      : rates_(rates),
        chip_(chip),
        kernel_(kernel),
        load_(load),
        rows_(mean_part(load.rows, kernel.block_rows())),
        columns_(mean_part(load.columns, kernel.block_columns())) {
    const double area = kernel.block_rows() * kernel.block_columns();
    arithmetic_ = rates.cycle * area / multiply_adds_per_cycle(chip, kernel);
    if (kernel.math == Math::float8 && kernel.block_rows() == box_lines)
      arithmetic_ *= 1 + rates.lone_share;
    arithmetic_ += (kernel.columns * rates.decoded_element) + (rates.stage / kernel.depth);
    const double a = rows_ * load.a_bytes * slowdown(load.a_alignment);
    const double b = columns_ * load.b_bytes * slowdown(load.b_alignment);
    const double zeros = ((kernel.block_rows() - rows_) * load.a_bytes) +
                         ((kernel.block_columns() - columns_) * load.b_bytes);
    filling_ = ((a + b) * rates.block_byte) + (zeros * rates.zero_byte);
    reading_ = ((a / kernel.cluster.across) + (b / kernel.cluster.down)) * rates.l2_byte;
  }

  /// Of a wave in which each of `workers` takes `depth` k, and leaves C or a partial sum.
  [[nodiscard]] double wave(Index workers, Index depth, bool is_partial) const {
    const double use = use_of(workers);
    const double busiest = std::ceil(use * (kernel_.cluster.size() > 2 ? 1.1 : 1) - 1e-9);
    const double together =
        busiest + (has_room_for_two() ? std::min(use, 2.0) * rates_.uneven_share : 0);
    // A light kernel has more blocks than fit at once.
    const double turns =
        kernel_.reader == Reader::light ? std::ceil(busiest / (has_room_for_two() ? 2 : 1)) : 1;
    const double per_k =
        overlapped(together * arithmetic_, together * filling_, use * reading_,
                   turns * rates_.latency / ((kernel_.stages - 1) * kernel_.depth));
    double per_element =
        load_.has_contiguous_output ? load_.c_bytes * rates_.stored_byte : rates_.scattered_element;
    if (is_partial) per_element = sizeof(float) * rates_.partial_byte;
    const int slices = kernel_.cluster.deep;
    return (real(round_up(ceil_div(depth, slices), kernel_.depth)) * per_k) +
           (turns * (rates_.tile + gathering())) +
           (together * rows_ * columns_ * per_element / slices);
  }

  [[nodiscard]] double launch(Index workers) const {
    const bool is_crowded = use_of(workers) > (has_room_for_two() ? 1 : 0.5);
    return rates_.launch + (is_crowded ? rates_.crowded_launch : 0) +
           ((kernel_.cluster.down + kernel_.cluster.across - 2) * rates_.cluster_launch);
  }

  [[nodiscard]] double fold(const WorkSplit& split) const {
    const Index shared = split.shared_tiles();
    const Index partials = split.sharers + (split.sharers % shared == 0 ? 0 : shared);
    return rates_.fold + (real(partials) / real(shared) * rates_.folded_slot) +
           (use_of(partials) * rows_ * columns_ * sizeof(float) * rates_.folded_byte);
  }

 private:
  static double mean_part(Index size, Index part) {
    return real(size) / real(ceil_div(size, part));
  }

  /// Of adding up the slices of a deep cluster.
  [[nodiscard]] double gathering() const {
    const int slices = kernel_.cluster.deep;
    if (slices == 1) return 0;
    const int warps = kernel_.block_rows() / strip_rows;
    const Index rows = ceil_div(warps, slices) * (slices - 1) * strip_rows;
    return rates_.fold + (slices * rates_.folded_slot) +
           (real(rows * kernel_.block_columns()) * sizeof(float) * rates_.folded_byte);
  }

  [[nodiscard]] double slowdown(int alignment) const {
    if (alignment < 32) return 1 + rates_.split_sector_share;
    return alignment < 128 ? 1 + rates_.split_line_share : 1;
  }

  /// The blocks for each multiprocessor.
  [[nodiscard]] double use_of(Index workers) const {
    return real(workers * kernel_.cluster.size()) / chip_.multiprocessors;
  }

  [[nodiscard]] bool has_room_for_two() const {
    return kernel_.shared_bytes <= shared_bytes_of_one(2);
  }

  const Rates& rates_;
  const Chip& chip_;
  const Kernel& kernel_;
  const Load& load_;
  /// Those of a block that exist, on average.
  double rows_;
  double columns_;
  /// For one k.
  double arithmetic_;
  double filling_;
  double reading_;
};

double time_in_memory(const Rates& rates, const Load& load) {
  const double operands = (real(load.rows) * load.a_bytes) + (real(load.columns) * load.b_bytes);
  const double bytes = real(load.batch) * ((operands * real(load.depth)) +
                                           (real(load.rows) * real(load.columns) * load.c_bytes));
  return bytes * rates.memory_byte * std::min(bytes / uncached_bytes, 1.0);
}

}  // namespace

const Rates& rates_for(Reader reader) { return rates_by_reader[static_cast<std::size_t>(reader)]; }

double nanoseconds_of(const Rates& rates, const Chip& chip, const Kernel& kernel, const Load& load,
                      const WorkSplit& split, Index chunk_depth) {
  const Blocks blocks(rates, chip, kernel, load);
  double waves = 0;
  double around = blocks.launch(split.workers) + (load.staged_operands * rates.staging) +
                  (load.staged_elements * rates.staged_element / chip.multiprocessors);
  if (const Index full = split.whole_tiles / split.workers; full > 0)
    waves += real(full) * blocks.wave(split.workers, load.depth, false);
  if (const Index rest = split.whole_tiles % split.workers; rest > 0)
    waves += blocks.wave(rest, load.depth, false);
  if (split.sharers > 0) {
    const Index chunks = ceil_div(split.shared_tiles() * split.chunks, split.sharers);
    waves += blocks.wave(split.sharers, std::min(chunks * chunk_depth, load.depth), true);
    // Some workers then have parts of two tiles.
    if (split.sharers % split.shared_tiles() != 0) waves += blocks.wave(split.sharers, 0, true);
    around += blocks.fold(split);
  }
  return around + overlapped(waves, time_in_memory(rates, load));
}

}  // namespace tilemul::cuda
