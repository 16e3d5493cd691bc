// The instructions of sm_90a. As with tile/ptx.hpp, the emulator replaces this file by a model.
#pragma once

#include "cuda/tensor_map.hpp"
#include "tilemul/tile/ptx.hpp"

namespace tilemul::tile::ptx {

/// The block's dynamic shared memory, where a swizzle's pattern starts.
__device__ __forceinline__ std::byte* swizzled_memory() {
  extern __shared__ __align__(cuda::swizzle_bytes) std::byte tilemul_swizzled_memory[];
  return tilemul_swizzled_memory;
}

/// A kernel whose launch allows it starts while the one before it ends, and may touch no global
/// memory before this. The kernel after it may then start in turn.
__device__ __forceinline__ void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/// The first lane's value, which the compiler can then keep in one register for the whole warp.
__device__ __forceinline__ int uniform(int value) { return __shfl_sync(~0U, value, 0); }

/// True in one lane of the warp, always the same. The compiler knows that no other follows it.
__device__ __forceinline__ bool is_elected() {
  int chosen = 0;
  asm volatile("{ .reg .pred one;\n elect.sync _|one, 0xffffffff;\n selp.b32 %0, 1, 0, one; }"
               : "=r"(chosen));
  return chosen != 0;
}

/// An `mbarrier`. Its phase ends when all its arrivals, and all the bytes that they expect, are in.
struct Barrier {
  std::uint64_t bits;
};

__device__ __forceinline__ void set_up(Barrier& barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(&barrier)),
               "r"(arrivals)
               : "memory");
}

/// Shows the barriers that this thread has set up to the copy engine and to the cluster.
__device__ __forceinline__ void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;\n fence.proxy.async.shared::cta;" ::
                   : "memory");
}

/// For every thread of the cluster. It is no fence for ordinary writes.
__device__ __forceinline__ void sync_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed;\n barrier.cluster.wait;" ::: "memory");
}

/// For the four warps of a warpgroup. No other may use that `number`, and 0 is the whole block's.
__device__ __forceinline__ void sync_warpgroup(int number) {
  asm volatile("bar.sync %0, 128;" ::"r"(number) : "memory");
}

__device__ __forceinline__ void arrive(Barrier& barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(&barrier))
               : "memory");
}

/// At the same barrier of any block of the cluster.
__device__ __forceinline__ void arrive_in_block(Barrier& barrier, int rank) {
  asm volatile(
      "{ .reg .b32 there;\n mapa.shared::cluster.u32 there, %0, %1;\n"
      "mbarrier.arrive.shared::cluster.b64 _, [there]; }" ::"r"(shared_address(&barrier)),
      "r"(rank)
      : "memory");
}

__device__ __forceinline__ void arrive_expecting(Barrier& barrier, int bytes) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(&barrier)),
      "r"(bytes)
      : "memory");
}

/// Starts to write 16 bytes to that place in any block of the cluster. They count at its barrier.
__device__ __forceinline__ void send(Word target, const std::array<Word, 4>& words,
                                     Barrier& barrier, int rank) {
  asm volatile(
      "{ .reg .b32 there, counter;\n mapa.shared::cluster.u32 there, %0, %2;\n"
      "mapa.shared::cluster.u32 counter, %1, %2;\n"
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32"
      " [there], {%3, %4, %5, %6}, [counter]; }" ::"r"(target),
      "r"(shared_address(&barrier)), "r"(rank), "r"(words[0]), "r"(words[1]), "r"(words[2]),
      "r"(words[3])
      : "memory");
}

/// Waits while the barrier is in a phase of this parity. Its first phase is even.
__device__ __forceinline__ void wait_for_phase(Barrier& barrier, int parity) {
  asm volatile(
      "{ .reg .pred is_over;\n again:\n"
      "mbarrier.try_wait.parity.shared::cta.b64 is_over, [%0], %1;\n"
      "@!is_over bra again; }" ::"r"(shared_address(&barrier)),
      "r"(parity)
      : "memory");
}

__device__ __forceinline__ void prefetch(const cuda::TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

/// TMA: starts to copy the box whose corner is (x, y, z), innermost first. Unless `ranks` is zero,
/// it goes to the same place, and counts at the same barrier, in each block whose bit is set there.
__device__ __forceinline__ void copy_box(Word target, const cuda::TensorMap& map, int x, int y,
                                         int z, Barrier& barrier, std::uint16_t ranks) {
#define TILEMUL_COPY "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
  asm volatile(
      "{ .reg .pred is_shared;\n setp.ne.b16 is_shared, %6, 0;\n"
      "@is_shared " TILEMUL_COPY
      ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;\n"
      "@!is_shared " TILEMUL_COPY " [%0], [%1, {%2, %3, %4}], [%5]; }" ::"r"(target),
      "l"(&map), "r"(x), "r"(y), "r"(z), "r"(shared_address(&barrier)), "h"(ranks)
      : "memory");
#undef TILEMUL_COPY
}

/// `stmatrix`: the reverse of `load_matrices`.
template <bool Transposed>
__device__ __forceinline__ void store_matrices(Word row, const Word (&words)[4]) {
#define TILEMUL_STORE(how)                                                \
  asm volatile("stmatrix.sync.aligned.m8n8.x4" how                        \
               ".shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),          \
               "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) \
               : "memory")
  if constexpr (Transposed) {
    TILEMUL_STORE(".trans");
  } else {
    TILEMUL_STORE("");
  }
#undef TILEMUL_STORE
}

/// Shows what this thread has written to shared memory to the copy engine.
__device__ __forceinline__ void publish_writes() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// TMA: starts to copy a box out of shared memory, but for what lies outside the tensor.
__device__ __forceinline__ void store_box(Word source, const cuda::TensorMap& map, int x, int y,
                                          int z) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1, {%2, %3, %4}], [%0];\n"
      "cp.async.bulk.commit_group;" ::"r"(source),
      "l"(&map), "r"(x), "r"(y), "r"(z)
      : "memory");
}

/// Counts as a store.
__device__ __forceinline__ void store_nothing() {
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

/// Waits until all but this thread's `Pending` latest stores have read their boxes.
template <int Pending>
__device__ __forceinline__ void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

/// These two are for a whole warpgroup.
template <int Count>
__device__ __forceinline__ void keep_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count>
__device__ __forceinline__ void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

}  // namespace tilemul::tile::ptx
