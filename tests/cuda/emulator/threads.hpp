// A cluster's threads, as fibers. One warp runs until it meets a barrier, and a copy arrives only
// when a wait forces it to, so a missing barrier or wait gives a wrong result every time.
//
// TILEMUL_EMULATOR_SKIP=FILE:LINE deletes the barrier or wait that is called there.
#pragma once

#include <cstddef>
#include <functional>
#include <set>
#include <source_location>
#include <span>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)

inline namespace emulated {

inline constexpr int warp_size = 32;
inline constexpr int largest_cluster = 8;

using Site = std::source_location;

struct Identity {
  int thread;
  int threads;
  int block;
  int blocks;
  std::byte* shared;
  /// The blocks of its cluster.
  int cluster;
};

/// Of the thread that is running.
extern Identity identity;

/// Ends the process.
[[noreturn]] void fault(std::string_view what, const Site& site = Site::current());

struct GridShape {
  int blocks;
  int threads;
  std::size_t shared_bytes;
  int cluster;
  /// Whether it may start while the kernel before it still runs.
  bool starts_early;
};

void run_grid(const std::function<void()>& kernel, const GridShape& shape);

/// In a grid that starts early, a thread must catch up before it touches global memory.
void catch_up_with_stream(const Site& site);
void require_caught_up(const Site& site);

/// What completes each of this thread's stores by TMA, oldest first. None may be left at its end.
std::vector<std::function<void()>>& own_stores();

/// The barriers at which another block has arrived since their own block last waited for all. A
/// real arrival may still be under way then, whatever the cluster's barrier says, so none may be
/// left.
std::set<const void*>& unseen_arrivals();

bool is_skipped(const Site& site);

void arrive_at_barrier(const Site& site);
/// It faults if two warpgroups of a block use one `number`, or one uses the block's.
void arrive_at_group_barrier(int number, const Site& site);
void arrive_at_cluster_barrier(const Site& site);

/// Lets the others run until `is_over`. It faults if all of them are waiting in vain.
void poll(const std::function<bool()>& is_over, const Site& site);

/// The shared memory of a block of this cluster. It faults if that block has ended.
std::byte* shared_memory_of(int rank, const Site& site);

/// Once all the lanes of the warp have called this, runs `instruction` on their `operands`.
using Collective = void (*)(std::span<void* const, warp_size> operands);
void run_collective(Collective instruction, void* operands, const Site& site);
void sync_lanes(const Site& site);

void start_copy(std::byte* shared, const std::byte* global, int bytes, int valid, const Site& site);
void commit_group();
void wait_for_groups(int pending, const Site& site);

/// Faults unless they are aligned and within shared memory, or within one allocation on a device.
void require_shared(const void* address, std::size_t bytes, const Site& site);
void require_allocated(const void* address, std::size_t bytes, std::size_t alignment,
                       const Site& site);

/// For a kernel's own access.
inline void require_global(const void* address, std::size_t bytes, std::size_t alignment,
                           const Site& site) {
  require_caught_up(site);
  require_allocated(address, bytes, alignment, site);
}

}  // namespace emulated

#pragma GCC visibility pop
