// A block's threads, as fibers. One warp runs until it meets a barrier, and a copy arrives only
// when a wait forces it to, so a missing barrier or wait gives a wrong result every time.
//
// TILEMUL_EMULATOR_SKIP=FILE:LINE deletes the barrier or wait that is called there.
#pragma once

#include <cstddef>
#include <functional>
#include <source_location>
#include <span>
#include <string_view>

#pragma GCC visibility push(default)

inline namespace emulated {

inline constexpr int warp_size = 32;

using Site = std::source_location;

struct Identity {
  int thread;
  int threads;
  int block;
  int blocks;
  std::byte* shared;
};

/// Of the thread that is running.
extern Identity identity;

/// Ends the process.
[[noreturn]] void fault(std::string_view what, const Site& site = Site::current());

void run_grid(const std::function<void()>& kernel, int blocks, int threads,
              std::size_t shared_bytes);

void arrive_at_barrier(const Site& site);

/// Once all the lanes of the warp have called this, runs `instruction` on their `operands`.
using Collective = void (*)(std::span<void* const, warp_size> operands);
void run_collective(Collective instruction, void* operands, const Site& site);
void sync_lanes(const Site& site);

void start_copy(std::byte* shared, const std::byte* global, int bytes, int valid, const Site& site);
void commit_group();
void wait_for_groups(int pending, const Site& site);

/// Faults unless they are aligned and within shared memory, or within one allocation on a device.
void require_shared(const void* address, std::size_t bytes, const Site& site);
void require_global(const void* address, std::size_t bytes, std::size_t alignment,
                    const Site& site);

}  // namespace emulated

#pragma GCC visibility pop
