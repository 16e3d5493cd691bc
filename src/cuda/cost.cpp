// A block's time is that of its arithmetic, of its reads, or of their latency, whichever is
// longest.
#include "cuda/cost.hpp"

#include <algorithm>

namespace tilemul::cuda {
namespace {

/// These are for one multiprocessor.
constexpr double l2_bytes_per_cycle = 24;
constexpr double tma_bytes_per_cycle = 44;
constexpr double decoded_per_cycle = 40;
constexpr double staged_per_cycle = 3;
constexpr double stored_per_cycle = 8;

constexpr double memory_latency = 700;
/// From the end of one kernel to the first work of the next.
constexpr double launch_gap = 4000;

double multiply_adds_per_cycle(const Gpu& gpu, const Kernel& kernel) {
  const bool is_for_servers = gpu.architecture % 10 == 0 && gpu.architecture < 110;
  double halves = is_for_servers ? 1024 : 512;
  // Hopper's tensor cores run at their full rate only under `wgmma`.
  if (gpu.architecture == 90) halves = kernel.reader == Reader::tma ? 2048 : 1280;
  switch (kernel.math) {
    case Math::float8:
    case Math::bytes:
      return 2 * halves;
    case Math::tf32:
      return halves / 2;
    case Math::f32:
      return gpu.architecture == 80 ? 64 : 128;
    case Math::f64:
      return is_for_servers ? 64 : 2;
    default:
      return halves;
  }
}

}  // namespace

double cycles_of_product(const Gpu& gpu, const LoadedKernel& kernel, const Load& load,
                         const WorkSplit& split, Index chunk_depth) {
  const Index block_rows = kernel.rows / kernel.cluster;
  const double rows = real(std::min(load.rows, block_rows));
  const double columns = real(std::min<Index>(load.columns, kernel.columns));
  double arithmetic = real(block_rows * kernel.columns) / multiply_adds_per_cycle(gpu, kernel);
  if (kernel.reader == Reader::narrow) arithmetic += kernel.columns / decoded_per_cycle;
  // Smaller tiles also spend more of their time on loads from shared memory.
  const double reads = ((rows * load.a_bytes) + (columns * load.b_bytes / kernel.cluster)) /
                       (kernel.reader == Reader::tma ? tma_bytes_per_cycle : l2_bytes_per_cycle);
  const double busy = std::max(arithmetic, reads) + (std::min(arithmetic, reads) / 8);
  const double stores = rows * columns / stored_per_cycle * (load.has_contiguous_output ? 1 : 4);

  const auto cycles_of = [&](Index workers, Index depth) {
    const double sharing = real(ceil_div(workers * kernel.cluster, gpu.multiprocessors));
    const double per_k =
        std::max(sharing * busy, memory_latency / ((kernel.stages - 1) * kernel.depth));
    return (real(depth) * per_k) + (2 * memory_latency) + (sharing * stores);
  };
  double cycles = real(split.whole_tiles / split.workers) * cycles_of(split.workers, load.depth);
  if (const Index rest = split.whole_tiles % split.workers; rest > 0)
    cycles += cycles_of(rest, load.depth);
  if (split.sharers == 0) return cycles;

  const Index shared = split.shared_tiles();
  const Index chunks = ceil_div(shared * split.chunks, split.sharers);
  const double partials = real(split.sharers + (split.sharers % shared == 0 ? 0 : shared));
  const double fold = launch_gap + (partials / real(shared) * memory_latency / 8) +
                      (partials * kernel.cluster * rows * columns * sizeof(float) /
                       l2_bytes_per_cycle / gpu.multiprocessors);
  return cycles + cycles_of(split.sharers, std::min(chunks * chunk_depth, load.depth)) + fold;
}

double cycles_of_staging(const Gpu& gpu, double elements) {
  return launch_gap + (elements / staged_per_cycle / gpu.multiprocessors);
}

}  // namespace tilemul::cuda
