// A block's time is about that of its arithmetic, of its reads, or of their latency, whichever is
// longest.
#include "cuda/cost.hpp"

#include <algorithm>
#include <cmath>

namespace tilemul::cuda {
namespace {

/// In the order of `Reader`, as `cuda_fit` printed them for an H100. Other devices are taken to
/// differ only in the rate of their arithmetic.
// clang-format off
// NOLINTBEGIN(modernize-use-std-numbers): a measured rate may happen to resemble one
constexpr std::array<Rates, 5> rates_by_reader{{
    {3990, 0, 190, 0.825, 1.02, 0.83, 0, 0.222, 0, 0.79, 0.0122, 0.0155, 0, 0, 1210, 0.00767,
     0.00847, 0.0181, 0.00767, 0.00939, 0.0271, 0.00341, 0.00185, 0.0258, 0.00037, 825, 0.0317,
     0.0301, 0.0272, 0.0301, 0.0369, 4.98, 0.00847, 6440, 0.0262, 19, 3000, 1.45},
    {5390, 0, 881, 0.653, 0.8, 0.8, 0, 0.0692, 0.0712, 4.9, 0.005, 0.005, 0, 0, 5140, 0.005, 0.0055,
     0.0065, 0.005, 0.005, 0.0065, 0.005, 0.005, 0.0065, 0.00033, 3840, 0.015, 0.015, 0.015, 0.015,
     0.015, 4, 0.0148, 2130, 0.0126, 16.3, 3000, 1.45},
    {2210, 15, 679, 0.461, 0.524, 0.652, 0.948, 0.1, 0, 0.667, 0.00502, 0.0162, 0.00198, 159, 761,
     0.0188, 0.0159, 0.0192, 0.0136, 0.0126, 0.0226, 0.00259, 0.0114, 0.0196, 0.00033, 237, 0.0146,
     0.0193, 0.0116, 0.0193, 0.0337, 10.2, 0.0156, 1700, 0.06, 31.2, 3000, 1.45},
    {3320, 0, 88.7, 1.18, 1, 1, 0, 0.526, 0.00317, 14.2, 0.00542, 0.004, 0, 0, 776, 0.003, 0.003,
     0.004, 0.003, 0.003, 0.004, 0.003, 0.003, 0.004, 0.000741, 2880, 0.015, 0.015, 0.015, 0.015,
     0.015, 4, 0.0919, 3670, 0.249, 20, 3000, 1.45},
    {810, 52, 751, 0.575, 0.56, 0.841, 0.632, 0.0369, 0, 0.667, 0.00639, 0.0285, 0.000403, 74.1,
     719, 0.0164, 0.0159, 0.0205, 0.00914, 0.0119, 0.018, 0.00518, 0.0106, 0.0188, 0.000335, 1370,
     0.0156, 0.0258, 0.0191, 0.0387, 0.0526, 4.5, 0.01, 110, 0.0541, 70.6, 3000, 1.45},
}};
// NOLINTEND(modernize-use-std-numbers)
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

double cycle_of(const Rates& rates, Math math) {
  if (math == Math::bytes) return rates.integer_cycle;
  return math == Math::float8 ? rates.float8_cycle : rates.cycle;
}

double rate_at(const ByAlignment& rates, int alignment) {
  if (alignment >= 128) return rates[0];
  return alignment >= 32 ? rates[1] : rates[2];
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
    arithmetic_ = cycle_of(rates, kernel.math) * area / multiply_adds_per_cycle(chip, kernel);
    if (kernel.math == Math::float8 && kernel.block_rows() == box_lines)
      arithmetic_ *= 1 + rates.lone_share;
    arithmetic_ += (kernel.columns * rates.decoded_element) + (rates.stage / kernel.depth);
    const double a = rows_ * load.a_bytes;
    const double b = columns_ * load.b_bytes;
    const double zeros = ((kernel.block_rows() - rows_) * load.a_bytes) +
                         ((kernel.block_columns() - columns_) * load.b_bytes);
    const double operands = (kernel.block_rows() + (area / box_lines)) * load.a_bytes;
    filling_ =
        ((a + b) * rates.block_byte) + (zeros * rates.zero_byte) + (operands * rates.operand_byte);
    const auto reading = [&](bool merges_a, bool merges_b) {
      return (a * rate_at(merges_a ? rates.merged_a_byte : rates.l2_byte, load.a_alignment) /
              kernel.cluster.across) +
             (b * rate_at(merges_b ? rates.merged_b_byte : rates.l2_byte, load.b_alignment) /
              kernel.cluster.down);
    };
    const bool merges = kernel.cluster.size() == 1;
    reading_ = reading(merges && load.columns > kernel.columns, merges && load.rows > kernel.rows);
    reading_apart_ = reading(false, false);
  }

  /// Of a wave in which each of `workers` takes `depth` k, and leaves C or a partial sum.
  [[nodiscard]] double wave(Index workers, Index depth, bool is_partial) const {
    const double use = use_of(workers);
    const double busiest =
        real(ceil_div(workers * kernel_.cluster.size(), chip_.usable_by(kernel_.cluster)));
    const double together =
        busiest + (has_room_for_two() ? std::min(use, 2.0) * rates_.uneven_share : 0);
    // A light kernel has more blocks than fit at once.
    const double turns =
        kernel_.reader == Reader::light ? std::ceil(busiest / (has_room_for_two() ? 2 : 1)) : 1;
    const double per_k =
        overlapped(together * arithmetic_, together * filling_,
                   busiest_group(workers) * (is_partial ? reading_apart_ : reading_),
                   turns * rates_.copies / kernel_.depth,
                   turns * rates_.latency / ((kernel_.stages - 1) * kernel_.depth));
    const double leaving =
        is_partial ? together * sizeof(float) * rates_.partial_byte : storing(together, use);
    const int slices = kernel_.cluster.deep;
    return (real(round_up(ceil_div(depth, slices), kernel_.depth)) * per_k) +
           (turns * (rates_.tile + gathering())) + (rows_ * columns_ * leaving / slices);
  }

  [[nodiscard]] double launch(Index workers) const {
    const bool is_crowded = use_of(workers) > (has_room_for_two() ? 1 : 0.5);
    return rates_.launch + (is_crowded ? rates_.crowded_launch : 0) +
           ((kernel_.cluster.size() - 1) * rates_.cluster_launch);
  }

  [[nodiscard]] double fold(const WorkSplit& split) const {
    const Index shared = split.shared_tiles();
    const Index partials = split.sharers + (split.sharers % shared == 0 ? 0 : shared);
    // The fold cannot turn its sums.
    const bool is_scattered = load_.outlet == Outlet::turned || load_.outlet == Outlet::across;
    return rates_.fold +
           (is_scattered ? use_of(shared) * rows_ * columns_ * rates_.scattered_element : 0) +
           (real(partials) / real(shared) * rates_.folded_slot) +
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

  /// For each element of a block.
  [[nodiscard]] double storing(double together, double use) const {
    if (load_.outlet == Outlet::across) return together * rates_.scattered_element;
    const double own = load_.outlet == Outlet::turned ? rates_.turned_byte : rates_.stored_byte;
    return load_.c_bytes *
           ((together * own) + (use * rate_at(rates_.written_byte, load_.c_alignment)));
  }

  /// The blocks for each multiprocessor.
  [[nodiscard]] double use_of(Index workers) const {
    return real(workers * kernel_.cluster.size()) / chip_.multiprocessors;
  }

  /// The same for the busiest of the groups that share a port to L2. A cluster lies within one.
  [[nodiscard]] double busiest_group(Index workers) const {
    const int groups = std::max(chip_.multiprocessors / 16, 1);
    return use_of(round_up(workers, groups));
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
  /// If neighbours are at different k.
  double reading_apart_;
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
