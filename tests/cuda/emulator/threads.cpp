// The scheduler of a block's fibers, and their asynchronous copies.
#include "threads.hpp"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "memory.hpp"

inline namespace emulated {

Identity identity{};

namespace {

namespace context = boost::context;

enum class State : std::uint8_t {
  ready,
  at_collective,
  at_group_barrier,
  at_barrier,
  at_cluster_barrier,
  polling,
  done
};

struct Copy {
  std::byte* shared;
  const std::byte* global;
  int bytes;
  int valid;
  int group;
};

struct Thread {
  context::fiber own;
  context::fiber scheduler;
  State state = State::ready;
  Site site;
  Collective instruction = nullptr;
  void* operands = nullptr;
  std::vector<Copy> copies;
  int groups = 0;
  const std::function<bool()>* is_over = nullptr;
  std::vector<std::function<void()>> stores;
  bool is_early = false;
};

constexpr int group_size = 4 * warp_size;

struct Block {
  GuardedMemory shared;
  std::vector<Thread> threads;
  /// The warpgroup that has used each numbered barrier.
  std::map<int, int> barrier_owners = {};
};

Thread* running = nullptr;
std::span<Block> running_cluster;
std::size_t shared_size = 0;

void pause(State state, const Site& site) {
  Thread& thread = *running;
  thread.state = state;
  thread.site = site;
  thread.scheduler = std::move(thread.scheduler).resume();
}

void require_together(const Thread& first, const Thread& other) {
  if (other.state != first.state || other.site.line() != first.site.line() ||
      other.instruction != first.instruction)
    fault("threads that must run this together have diverged", first.site);
}

/// False if no lane could take a step.
bool run_until_barrier(std::span<Thread> lanes, int first_thread) {
  for (bool has_run = false;;) {
    for (int lane = 0; lane < warp_size; ++lane) {
      running = &lanes[lane];
      identity.thread = first_thread + lane;
      if (running->state == State::polling && (*running->is_over)()) running->state = State::ready;
      if (running->state != State::ready) continue;
      running->own = std::move(running->own).resume();
      has_run = true;
    }
    const auto waiting = std::ranges::find(lanes, State::at_collective, &Thread::state);
    if (waiting == lanes.end() || std::ranges::count(lanes, State::polling, &Thread::state) > 0)
      return has_run;
    std::array<void*, warp_size> operands{};
    for (int lane = 0; lane < warp_size; ++lane) {
      require_together(*waiting, lanes[lane]);
      operands[lane] = lanes[lane].operands;
    }
    waiting->instruction(operands);
    for (Thread& lane : lanes) lane.state = State::ready;
  }
}

/// Opens a barrier of this kind if every thread of these blocks is at it.
bool open_barrier(std::span<Block> blocks, State kind) {
  const Thread& first = blocks.front().threads.front();
  for (const Block& block : blocks) {
    if (std::ranges::count(block.threads, kind, &Thread::state) != identity.threads) return false;
    for (const Thread& thread : block.threads) require_together(first, thread);
  }
  for (Block& block : blocks) {
    for (Thread& thread : block.threads) thread.state = State::ready;
  }
  return true;
}

/// Opens the barrier of each warpgroup whose threads are all at it.
bool open_group_barriers(Block& block) {
  bool has_opened = false;
  for (int first = 0; first + group_size <= identity.threads; first += group_size) {
    const std::span group = std::span(block.threads).subspan(first, group_size);
    if (std::ranges::count(group, State::at_group_barrier, &Thread::state) != group_size) continue;
    for (const Thread& thread : group) require_together(group.front(), thread);
    for (Thread& thread : group) thread.state = State::ready;
    has_opened = true;
  }
  return has_opened;
}

void start_block(const std::function<void()>& kernel, Block& block, bool is_early) {
  static context::pooled_fixedsize_stack stacks(std::size_t{128} << 10U);
  std::memset(block.shared.data(), 0xFF, shared_size);
  block.barrier_owners.clear();
  for (Thread& thread : block.threads) {
    thread.state = State::ready;
    thread.copies.clear();
    thread.is_early = is_early;
    thread.own = {std::allocator_arg, stacks, [&](context::fiber&& scheduler) {
                    thread.scheduler = std::move(scheduler);
                    kernel();
                    if (!thread.stores.empty()) fault("a thread ends before its stores");
                    thread.state = State::done;
                    return std::move(thread.scheduler);
                  }};
  }
}

/// False if none could take a step.
bool run_warps(Block& block, bool is_forwards) {
  const int warps = identity.threads / warp_size;
  bool has_moved = false;
  for (int turn = 0; turn < warps; ++turn) {
    const int first = warp_size * (is_forwards ? turn : warps - 1 - turn);
    has_moved =
        run_until_barrier(std::span(block.threads).subspan(first, warp_size), first) || has_moved;
  }
  return has_moved;
}

void run_cluster(int first_block) {
  const bool is_forwards = first_block / identity.cluster % 2 == 0;
  for (bool has_moved = true; has_moved;) {
    has_moved = open_barrier(running_cluster, State::at_cluster_barrier);
    for (int rank = 0; rank < identity.cluster; ++rank) {
      Block& block = running_cluster[rank];
      identity.block = first_block + rank;
      identity.shared = block.shared.data();
      // A block gets as far ahead of the others as it can.
      while (run_warps(block, is_forwards) || open_group_barriers(block) ||
             open_barrier({&block, 1}, State::at_barrier)) {
        has_moved = true;
      }
    }
  }
  for (const Block& block : running_cluster) {
    for (const Thread& thread : block.threads) {
      if (thread.state != State::done)
        fault("threads wait for something that will never come", thread.site);
    }
  }
  if (!unseen_arrivals().empty()) fault("a block ends while an arrival at it may be under way");
}

}  // namespace

void fault(std::string_view what, const Site& site) {
  static_cast<void>(std::fprintf(stderr, "emulator: %.*s, at %s:%u (block %d, thread %d)\n",
                                 static_cast<int>(what.size()), what.data(), site.file_name(),
                                 site.line(), identity.block, identity.thread));
  std::_Exit(3);
}

void run_grid(const std::function<void()>& kernel, const GridShape& shape) {
  const auto [blocks, threads, shared_bytes, cluster, starts_early] = shape;
  std::vector<Block> resident;
  while (std::ssize(resident) < cluster)
    resident.push_back({{shared_bytes, 128}, std::vector<Thread>(threads)});
  running_cluster = resident;
  shared_size = shared_bytes;
  identity = {0, threads, 0, blocks, nullptr, cluster};
  // One cluster at a time, and the last first: any that waited for another would never finish.
  for (int first = blocks - cluster; first >= 0; first -= cluster) {
    for (Block& block : resident) start_block(kernel, block, starts_early);
    run_cluster(first);
  }
  running_cluster = {};
}

void catch_up_with_stream(const Site& site) {
  if (!is_skipped(site)) running->is_early = false;
}

void require_caught_up(const Site& site) {
  if (running->is_early) fault("global memory is used while an earlier kernel may run", site);
}

std::vector<std::function<void()>>& own_stores() { return running->stores; }

std::set<const void*>& unseen_arrivals() {
  static std::set<const void*> barriers;
  return barriers;
}

bool is_skipped(const Site& site) {
  static const std::string_view skipped = tilemul::environment("TILEMUL_EMULATOR_SKIP");
  return !skipped.empty() && tilemul::text(site.file_name(), ":", site.line()).ends_with(skipped);
}

void arrive_at_cluster_barrier(const Site& site) {
  running->instruction = nullptr;
  if (!is_skipped(site)) pause(State::at_cluster_barrier, site);
}

void poll(const std::function<bool()>& is_over, const Site& site) {
  if (is_skipped(site) || is_over()) return;
  running->is_over = &is_over;
  pause(State::polling, site);
}

std::byte* shared_memory_of(int rank, const Site& site) {
  if (rank < 0 || rank >= identity.cluster ||
      std::ranges::all_of(
          running_cluster[rank].threads,
          [](const Thread& thread) { return thread.state == State::done; })) {
    fault("that block of the cluster has ended, or never was", site);
  }
  return running_cluster[rank].shared.data();
}

void arrive_at_barrier(const Site& site) {
  running->instruction = nullptr;
  if (!is_skipped(site)) pause(State::at_barrier, site);
}

void arrive_at_group_barrier(int number, const Site& site) {
  const int group = identity.thread / group_size;
  auto& owners = running_cluster[identity.block % identity.cluster].barrier_owners;
  if (number == 0 || owners.try_emplace(number, group).first->second != group)
    fault("a warpgroup uses another's barrier", site);
  running->instruction = nullptr;
  if (!is_skipped(site)) pause(State::at_group_barrier, site);
}

void run_collective(Collective instruction, void* operands, const Site& site) {
  running->instruction = instruction;
  running->operands = operands;
  pause(State::at_collective, site);
}

void sync_lanes(const Site& site) {
  // A copy that is still under way may land on what was just stored there.
  for (const Copy& copy : running->copies) std::memset(copy.shared, 0xFF, copy.bytes);
  if (!is_skipped(site)) run_collective([](auto) {}, nullptr, site);
}

void require_shared(const void* address, std::size_t bytes, const Site& site) {
  const std::ptrdiff_t offset = static_cast<const std::byte*>(address) - identity.shared;
  if (offset < 0 || offset + bytes > shared_size || offset % bytes != 0)
    fault("an address is misaligned or outside shared memory", site);
}

void start_copy(std::byte* shared, const std::byte* global, int bytes, int valid,
                const Site& site) {
  require_shared(shared, bytes, site);
  if (valid < 0 || valid > bytes) fault("a copy has more bytes than its size", site);
  if (valid > 0) require_global(global, valid, bytes, site);
  // The old bytes may be gone at once, and the new ones may come at the last moment.
  std::memset(shared, 0xFF, bytes);
  running->copies.push_back({shared, global, bytes, valid, running->groups});
}

void commit_group() { ++running->groups; }

void wait_for_groups(int pending, const Site& site) {
  if (is_skipped(site)) return;
  std::erase_if(running->copies, [&](const Copy& copy) {
    if (copy.group >= running->groups - pending) return false;
    std::fill(std::copy_n(copy.global, copy.valid, copy.shared), copy.shared + copy.bytes,
              std::byte{});
    return true;
  });
}

}  // namespace emulated
