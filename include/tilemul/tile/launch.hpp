// Running a kernel once for each tile of a grid, on threads or on warps.
#pragma once

#include <algorithm>
#include <atomic>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "tilemul/tile/matrix.hpp"

#ifdef __linux__
#include <sched.h>
#endif

#ifdef __CUDACC__
#include <cuda_runtime.h>

#include "tilemul/tile/fragments.hpp"
#endif

namespace tilemul::tile {
namespace detail {

inline int usable_cpus() {
#ifdef __linux__
  if (cpu_set_t set; sched_getaffinity(0, sizeof set, &set) == 0) return CPU_COUNT(&set);
#endif
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

inline void require_valid(const Grid& grid, const LaunchOptions& options) {
  using std::to_string;
  if (std::min({grid.rows, grid.columns, grid.batch}) < 0 ||
      std::min(grid.tile_rows, grid.tile_columns) < 1) {
    throw Error("the grid is " + to_string(grid.batch) + " of " + to_string(grid.rows) + " x " +
                to_string(grid.columns) + " in tiles of " + to_string(grid.tile_rows) + " x " +
                to_string(grid.tile_columns) + "; no size may be negative, and no tile empty");
  }
  if (options.local_size < 0)
    throw Error("local_size is " + to_string(options.local_size) + "; use 0 or more");
}

template <class Kernel>
void launch_threads(const Grid& grid, const Kernel& kernel, const LaunchOptions& options) {
  int workers = options.local_size;
  if (workers == 0)
    workers = options.executor != nullptr ? options.executor->workers() : usable_cpus();
  workers = static_cast<int>(std::clamp<Index>(workers, 1, grid.tiles()));
  // Runs that are long enough to reuse their operands, and many enough to even out slow cores.
  const Index run = std::clamp<Index>(grid.tiles() / workers / 8, 1, 256);
  std::atomic<Index> next = 0;
  const auto work = [&](int /*worker*/) noexcept {
    for (Index first = 0;
         (first = next.fetch_add(run, std::memory_order_relaxed)) < grid.tiles();) {
      for (Index tile = first; tile < std::min(first + run, grid.tiles()); ++tile)
        kernel(grid.position(tile));
    }
  };
  if (options.executor != nullptr) {
    options.executor->run(workers, work);
    return;
  }
  std::vector<std::jthread> helpers;
  try {
    while (std::ssize(helpers) + 1 < workers) helpers.emplace_back(work, 0);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
  }
  work(0);
}

#ifdef __CUDACC__

template <class Kernel>
struct GridOfKernels {
  Grid grid;
  Kernel kernel;
};

template <class Kernel>
__global__ void run_on_warps(const GridOfKernels<Kernel> job) {
  const Index warps = ptx::threads_in_block() / fragment::warp_size;
  for (Index tile = (ptx::block_index() * warps) + fragment::warp(); tile < job.grid.tiles();
       tile += ptx::block_count() * warps) {
    job.kernel(job.grid.position(tile));
  }
}

inline void require_success(cudaError_t status) {
  if (status != cudaSuccess)
    throw Error(std::string("CUDA cannot launch the kernel: ") + cudaGetErrorString(status));
}

template <class Kernel>
void launch_warps(const Grid& grid, const Kernel& kernel, const LaunchOptions& options) {
  static_assert(std::is_trivially_copyable_v<Kernel>, "a kernel is copied to the device as bytes");
  const int warps = options.local_size != 0 ? options.local_size : 4;
  if (warps > 32) throw Error("local_size is " + std::to_string(warps) + "; use up to 32 warps");
  const auto blocks =
      static_cast<unsigned>(std::min<Index>(((grid.tiles() - 1) / warps) + 1, 1 << 30));
  GridOfKernels<Kernel> job{grid, kernel};
  void* argument = &job;
  int before = 0;
  require_success(cudaGetDevice(&before));
  const bool moves = options.device.index != Device::current && options.device.index != before;
  if (moves) require_success(cudaSetDevice(options.device.index));
  const cudaError_t status =
      cudaLaunchKernel(&run_on_warps<Kernel>, blocks, warps * fragment::warp_size, &argument, 0,
                       static_cast<cudaStream_t>(options.stream));
  if (moves) require_success(cudaSetDevice(before));
  require_success(status);
}

#endif

}  // namespace detail

// Files that nvcc compiled must not share `launch` with those that it did not.
#ifdef __CUDACC__
inline namespace with_cuda {
#else
inline namespace without_cuda {
#endif

/// Calls `kernel(position)` for every tile, in any order and at the same time. On the CPU it
/// returns when all have finished, and a kernel must not throw. On CUDA it only queues them on the
/// stream.
template <class Kernel>
void launch(const Grid& grid, const Kernel& kernel, const LaunchOptions& options = {}) {
  detail::require_valid(grid, options);
  if (grid.tiles() == 0) return;
  if (options.device.is_cpu()) {
    detail::launch_threads(grid, kernel, options);
    return;
  }
  if (options.device.kind == Device::Kind::opencl) {
    throw Error(
        "the device is opencl, which cannot run C++; write the kernel with tilemul/tile.cl");
  }
#ifdef __CUDACC__
  detail::launch_warps(grid, kernel, options);
#else
  throw Error("the device is cuda, but this kernel was not compiled by nvcc; use the cpu");
#endif
}

}  // namespace with_cuda, without_cuda
}  // namespace tilemul::tile
