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

/// For every thread of the cluster. It orders only the setting up of barriers.
__device__ __forceinline__ void sync_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed;\n barrier.cluster.wait;" ::: "memory");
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

/// TMA: starts to copy the box whose corner is (x, y, z), innermost first. If it `IsShared`, it
/// goes to the same place, and counts at the same barrier, in each block whose bit is set in
/// `ranks`.
template <bool IsShared>
__device__ __forceinline__ void copy_box(Word target, const cuda::TensorMap& map, int x, int y,
                                         int z, Barrier& barrier, std::uint16_t ranks) {
#define TILEMUL_COPY "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
  if constexpr (IsShared) {
    asm volatile(TILEMUL_COPY
                 ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(target),
                 "l"(&map), "r"(x), "r"(y), "r"(z), "r"(shared_address(&barrier)), "h"(ranks)
                 : "memory");
  } else {
    asm volatile(TILEMUL_COPY " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(target), "l"(&map), "r"(x),
                 "r"(y), "r"(z), "r"(shared_address(&barrier))
                 : "memory");
  }
#undef TILEMUL_COPY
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

/// Keeps the compiler from moving other uses of the sums across this point.
template <class Sum, int Count>
__device__ __forceinline__ void pin(Sum (&sums)[Count]) {
#pragma unroll
  for (int index = 0; index < Count; ++index) {
    Sum& sum = sums[index];
    if constexpr (std::is_integral_v<Sum>) {
      asm volatile("" : "+r"(sum)::"memory");
    } else {
      asm volatile("" : "+f"(sum)::"memory");
    }
  }
}

/// Hands the sums to the `wgmma` that follow.
template <class Sum, int Count>
__device__ __forceinline__ void begin_products(Sum (&sums)[Count]) {
  pin(sums);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

/// Makes the `wgmma` since the last call a group.
__device__ __forceinline__ void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits for all but the `Pending` latest groups.
template <int Pending, class Sum, int Count>
__device__ __forceinline__ void wait_for_products(Sum (&sums)[Count]) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
  pin(sums);
}

/// The operands' types, and whether each lies across K in shared memory.
template <class A, class B, bool TurnsA = false, bool TurnsB = false>
struct Wgmma {};

// An instruction's name and its list of registers must be literals.
// clang-format off
#define TILEMUL_LIST_32 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13" \
  ", %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27" \
  ", %28, %29, %30, %31"
#define TILEMUL_LIST_64 TILEMUL_LIST_32 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45" \
  ", %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59" \
  ", %60, %61, %62, %63"
#define TILEMUL_LIST_96 TILEMUL_LIST_64 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77" \
  ", %78, %79, %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91" \
  ", %92, %93, %94, %95"
#define TILEMUL_LIST_128 TILEMUL_LIST_96 \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105" \
  ", %106, %107, %108, %109, %110, %111, %112, %113, %114, %115, %116, %117, %118, %119" \
  ", %120, %121, %122, %123, %124, %125, %126, %127"
// clang-format on
#define TILEMUL_SUMS_4(as, at) as(sums[at]), as(sums[at + 1]), as(sums[at + 2]), as(sums[at + 3])
#define TILEMUL_SUMS_16(as, at)                                                   \
  TILEMUL_SUMS_4(as, at), TILEMUL_SUMS_4(as, at + 4), TILEMUL_SUMS_4(as, at + 8), \
      TILEMUL_SUMS_4(as, at + 12)
#define TILEMUL_SUMS_32(as, at) TILEMUL_SUMS_16(as, at), TILEMUL_SUMS_16(as, at + 16)
#define TILEMUL_SUMS_64(as, at) TILEMUL_SUMS_32(as, at), TILEMUL_SUMS_32(as, at + 32)
#define TILEMUL_SUMS_96(as, at) TILEMUL_SUMS_64(as, at), TILEMUL_SUMS_32(as, at + 64)
#define TILEMUL_SUMS_128(as, at) TILEMUL_SUMS_64(as, at), TILEMUL_SUMS_64(as, at + 64)

#define TILEMUL_ISSUE(columns, count, descriptors, flag, as, name, rest)                          \
  asm volatile("{ .reg .pred adds;\n setp.ne.b32 adds, " flag                                     \
               ", 0;\n wgmma.mma_async.sync.aligned.m64n" #columns name " {" TILEMUL_LIST_##count \
               "}, " descriptors ", adds" rest "; }"                                              \
               : TILEMUL_SUMS_##count(as, 0)                                                      \
               : "l"(a), "l"(b), "r"(int{adds}))

#define TILEMUL_WGMMA(A, B, turns_a, turns_b, as, name, rest)                                    \
  template <int Count>                                                                           \
  __device__ __forceinline__ void wgmma(Wgmma<A, B, turns_a, turns_b>, ValueOf<A>(&sums)[Count], \
                                        std::uint64_t a, std::uint64_t b, bool adds) {           \
    static_assert(Count == 32 || Count == 64 || Count == 96 || Count == 128);                    \
    if constexpr (Count == 32) TILEMUL_ISSUE(64, 32, "%32, %33", "%34", as, name, rest);         \
    if constexpr (Count == 64) TILEMUL_ISSUE(128, 64, "%64, %65", "%66", as, name, rest);        \
    if constexpr (Count == 96) TILEMUL_ISSUE(192, 96, "%96, %97", "%98", as, name, rest);        \
    if constexpr (Count == 128) TILEMUL_ISSUE(256, 128, "%128, %129", "%130", as, name, rest);   \
  }

#define TILEMUL_HALVES(turns_a, turns_b)                                         \
  TILEMUL_WGMMA(Float16, Float16, turns_a, turns_b, "+f", "k16.f32.f16.f16",     \
                ", 1, 1, " #turns_a ", " #turns_b)                               \
  TILEMUL_WGMMA(BFloat16, BFloat16, turns_a, turns_b, "+f", "k16.f32.bf16.bf16", \
                ", 1, 1, " #turns_a ", " #turns_b)

/// Starts to multiply 64 rows by 2 `Count` columns, over 32 bytes of K. `a` and `b` are
/// descriptors. Unless it `adds`, the old sums are ignored.
TILEMUL_HALVES(0, 0)
TILEMUL_HALVES(0, 1)
TILEMUL_HALVES(1, 0)
TILEMUL_HALVES(1, 1)
TILEMUL_WGMMA(Tf32, Tf32, 0, 0, "+f", "k8.f32.tf32.tf32", ", 1, 1")
TILEMUL_WGMMA(std::int8_t, std::int8_t, 0, 0, "+r", "k32.s32.s8.s8", "")
TILEMUL_WGMMA(std::int8_t, std::uint8_t, 0, 0, "+r", "k32.s32.s8.u8", "")
TILEMUL_WGMMA(std::uint8_t, std::int8_t, 0, 0, "+r", "k32.s32.u8.s8", "")
TILEMUL_WGMMA(std::uint8_t, std::uint8_t, 0, 0, "+r", "k32.s32.u8.u8", "")
TILEMUL_WGMMA(E4m3, E4m3, 0, 0, "+f", "k32.f32.e4m3.e4m3", ", 1, 1")
TILEMUL_WGMMA(E4m3, E5m2, 0, 0, "+f", "k32.f32.e4m3.e5m2", ", 1, 1")
TILEMUL_WGMMA(E5m2, E4m3, 0, 0, "+f", "k32.f32.e5m2.e4m3", ", 1, 1")
TILEMUL_WGMMA(E5m2, E5m2, 0, 0, "+f", "k32.f32.e5m2.e5m2", ", 1, 1")

}  // namespace tilemul::tile::ptx
