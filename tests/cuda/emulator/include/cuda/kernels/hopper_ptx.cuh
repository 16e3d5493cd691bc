// A model of the back end's file of this name, which it replaces by coming first in the include
// path.
#pragma once

#include <bit>

#include "cuda/tensor_map.hpp"
#include "hopper.hpp"
#include "tilemul/tile/ptx.hpp"

namespace tilemul::tile::ptx {

using Barrier = emulated::Mbarrier;

inline Word shared_address(const void* pointer) {
  return static_cast<Word>(static_cast<const std::byte*>(pointer) - identity.shared) +
         first_shared_address;
}

inline std::byte* swizzled_memory() { return identity.shared; }
inline void wait_for_earlier_kernels(const Site& site = Site::current()) {
  catch_up_with_stream(site);
}
inline int uniform(int value, const Site& site = Site::current()) {
  if (exchange(value, identity.thread % warp_size, site) != value)
    fault("the lanes have different values", site);
  return value;
}
/// It need not be the first.
inline bool is_elected() { return identity.thread % warp_size == 3; }

inline void set_up(Barrier& barrier, int arrivals) {
  barrier = {0, arrivals & 0xFFFU, arrivals & 0xFFFU, 0, 0};
}
inline void publish_barriers() {}
inline void sync_cluster(const Site& site = Site::current()) { arrive_at_cluster_barrier(site); }
inline void sync_warpgroup(int number, const Site& site = Site::current()) {
  arrive_at_group_barrier(number, site);
}

inline void arrive(Barrier& barrier, const Site& site = Site::current()) {
  arrive_at(barrier, -1, 0, site);
}
inline void arrive_in_block(Barrier& barrier, int rank, const Site& site = Site::current()) {
  arrive_at(barrier, rank, 0, site);
}
inline void arrive_expecting(Barrier& barrier, int bytes, const Site& site = Site::current()) {
  arrive_at(barrier, -1, bytes, site);
}
inline void send(Word target, const std::array<Word, 4>& words, Barrier& barrier, int rank,
                 const Site& site = Site::current()) {
  send_to_block(target, words, barrier, rank, site);
}
inline void wait_for_phase(Barrier& barrier, int parity, const Site& site = Site::current()) {
  wait_at(barrier, parity, site);
}

inline void prefetch(const cuda::TensorMap& /*map*/) {}

inline void copy_box(Word target, const cuda::TensorMap& map, int x, int y, int z, Barrier& barrier,
                     std::uint16_t ranks, const Site& site = Site::current()) {
  start_box({std::bit_cast<CUtensorMap>(map), target, {x, y, z}}, barrier,
            ranks != 0 ? ranks : 1U << (identity.block % identity.cluster), site);
}

template <bool Transposed>
void store_matrices(Word row, const Word (&words)[4], const Site& site = Site::current()) {
  StoreOperands operands{Transposed, identity.shared + row - first_shared_address, words};
  require_shared(operands.row, 16, site);
  run_collective(&run_store_matrices, &operands, site);
}

inline void publish_writes() {}

inline void store_box(Word source, const cuda::TensorMap& map, int x, int y, int z,
                      const Site& site = Site::current()) {
  start_store({std::bit_cast<CUtensorMap>(map), source, {x, y, z}}, site);
}

inline void store_nothing() {
  own_stores().emplace_back([] {});
}

template <int Pending>
void wait_for_stores(const Site& site = Site::current()) {
  wait_for_store_groups(Pending, site);
}

template <int Count>
void keep_registers() {}
template <int Count>
void take_registers() {}

}  // namespace tilemul::tile::ptx
