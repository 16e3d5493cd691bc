// `mbarrier`, TMA and `wgmma`, after the PTX manual. A box arrives only when a thread waits at its
// barrier, and a product reads shared memory only when it is waited for.
#pragma once

#include <cuda.h>

#include "threads.hpp"
#include "tilemul/types.hpp"

#pragma GCC visibility push(default)

inline namespace emulated {

/// The system keeps what lies before it.
inline constexpr std::uint32_t first_shared_address = 1024;

struct Mbarrier {
  std::int32_t awaited_bytes;
  unsigned arrivals : 12;
  unsigned awaited_arrivals : 12;
  unsigned parity : 1;
  unsigned is_dirty : 1;
};

/// At the same place in the block of that rank. Negative is this block.
void arrive_at(Mbarrier& barrier, int rank, int expected_bytes, const Site& site);
void wait_at(Mbarrier& barrier, int parity, const Site& site);

/// The words land at once, since the memory may be in use until then.
void send_to_block(std::uint32_t address, const std::array<std::uint32_t, 4>& words,
                   Mbarrier& barrier, int rank, const Site& site);

struct Box {
  CUtensorMap map;
  /// In shared memory.
  std::uint32_t address;
  std::array<int, 3> corner;
};

/// To each block whose bit is set in `ranks`.
void start_box(const Box& box, Mbarrier& barrier, unsigned ranks, const Site& site);

/// The box must stay as it is until a wait forces the store to end.
void start_store(const Box& box, const Site& site);
void wait_for_store_groups(int pending, const Site& site);

struct GroupProduct {
  /// f32 stands for tf32.
  std::array<tilemul::Type, 2> types;
  std::array<bool, 2> is_transposed;
  std::array<std::uint64_t, 2> descriptors;
  void* sums;
  int columns;
  bool adds;
  int group = 0;
};

void fence_products(const Site& site);
void start_product(const GroupProduct& product, const Site& site);
void commit_product_group();
void wait_for_product_groups(int pending, const Site& site);

}  // namespace emulated

#pragma GCC visibility pop
