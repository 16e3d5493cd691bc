// The instructions of NVIDIA's GPUs that the tiles and the CUDA back end use, from sm_80 on.
// Nothing else names the hardware, so a model of this one file lets all the rest run on a CPU.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tilemul/tile/elements.hpp"

namespace tilemul::tile::ptx {

using Word = std::uint32_t;

__device__ __forceinline__ int thread_index() { return static_cast<int>(threadIdx.x); }
__device__ __forceinline__ int threads_in_block() { return static_cast<int>(blockDim.x); }
__device__ __forceinline__ int block_index() { return static_cast<int>(blockIdx.x); }
__device__ __forceinline__ int block_count() { return static_cast<int>(gridDim.x); }

__device__ __forceinline__ void sync_block() { __syncthreads(); }
__device__ __forceinline__ void sync_warp() { __syncwarp(); }

/// The value of the lane whose number differs from this one's in the bits of `mask`.
template <class T>
__device__ __forceinline__ T exchange(T value, int mask) {
  return __shfl_xor_sync(~0U, value, mask);
}

/// The block's dynamic shared memory.
__device__ __forceinline__ std::byte* shared_memory() {
  extern __shared__ __align__(128) std::byte tilemul_shared_memory[];
  return tilemul_shared_memory;
}

/// These two need an address that is aligned to T.
template <class T>
__device__ __forceinline__ T read_global(const void* address) {
  __builtin_assume(__isGlobal(address));
  return *static_cast<const T*>(address);
}

template <class T>
__device__ __forceinline__ void write_global(void* address, T value) {
  __builtin_assume(__isGlobal(address));
  *static_cast<T*>(address) = value;
}

__device__ __forceinline__ void add_atomically(std::int64_t* address, std::int64_t value) {
  atomicAdd(reinterpret_cast<unsigned long long*>(address), static_cast<unsigned long long>(value));
}

__device__ __forceinline__ Word shared_address(const void* pointer) {
  return static_cast<Word>(__cvta_generic_to_shared(pointer));
}

/// Starts to copy `valid` bytes, and to fill the rest of `Bytes` with zeros.
template <int Bytes>
__device__ __forceinline__ void copy_async(std::byte* shared, const std::byte* global, int valid) {
  if constexpr (Bytes == 16) {
    asm volatile(
        "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared_address(shared)),
        "l"(global), "r"(valid));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(shared_address(shared)),
                 "l"(global), "r"(valid), "n"(Bytes)
                 : "memory");
  }
}

/// Makes this thread's copies since the last call a group.
__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;"); }

/// Waits for all but this thread's `Pending` latest groups.
template <int Pending>
__device__ __forceinline__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

/// Four matrices of 8 x 8 halves. Lanes 8i to 8i + 7 give the rows of matrix i.
template <bool Transposed>
__device__ __forceinline__ void load_matrices(Word (&words)[4], const std::byte* row) {
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(shared_address(row)));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(shared_address(row)));
  }
}

// An instruction's name must be a literal, so each pair of types gets a function.
#define TILEMUL_MMA(A, B, constraint, name)                                           \
  __device__ __forceinline__ void mma(A, B, ValueOf<A>(&sums)[4], const Word(&a)[4],  \
                                      const Word(&b)[2]) {                            \
    asm volatile("mma.sync.aligned." name                                             \
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"   \
                 : constraint(sums[0]), constraint(sums[1]), constraint(sums[2]),     \
                   constraint(sums[3])                                                \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1])); \
  }

/// 16 x 8 sums take in 32 bytes of K. The first two arguments only name the types.
TILEMUL_MMA(Float16, Float16, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
TILEMUL_MMA(BFloat16, BFloat16, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")
TILEMUL_MMA(Tf32, Tf32, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32")
TILEMUL_MMA(std::int8_t, std::int8_t, "+r", "m16n8k32.row.col.s32.s8.s8.s32")
TILEMUL_MMA(std::int8_t, std::uint8_t, "+r", "m16n8k32.row.col.s32.s8.u8.s32")
TILEMUL_MMA(std::uint8_t, std::int8_t, "+r", "m16n8k32.row.col.s32.u8.s8.s32")
TILEMUL_MMA(std::uint8_t, std::uint8_t, "+r", "m16n8k32.row.col.s32.u8.u8.s32")
TILEMUL_MMA(E4m3, E4m3, "+f", "m16n8k32.row.col.f32.e4m3.e4m3.f32")
TILEMUL_MMA(E4m3, E5m2, "+f", "m16n8k32.row.col.f32.e4m3.e5m2.f32")
TILEMUL_MMA(E5m2, E4m3, "+f", "m16n8k32.row.col.f32.e5m2.e4m3.f32")
TILEMUL_MMA(E5m2, E5m2, "+f", "m16n8k32.row.col.f32.e5m2.e5m2.f32")

#undef TILEMUL_MMA

/// 8 x 8 sums take in 4 k.
__device__ __forceinline__ void mma(double& first, double& second, double a, double b) {
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+d"(first), "+d"(second)
               : "d"(a), "d"(b));
}

/// Byte i of the result is the byte of (high, low) that nibble i of `selector` names.
__device__ __forceinline__ Word pick_bytes(Word low, Word high, Word selector) {
  return __byte_perm(low, high, selector);
}

/// Rounds two floats to nearest even, into the halves of a word.
template <Half T>
__device__ __forceinline__ Word pack_pair(float low, float high) {
  Word pair;
  if constexpr (std::is_same_v<T, Float16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

/// The value of a word's low half.
template <Half T>
__device__ __forceinline__ float low_half(Word pair) {
  float value = bits_as<float>(pair << 16U);
  if constexpr (std::is_same_v<T, Float16>)
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<std::uint16_t>(pair)));
  return value;
}

/// a * b + c in both halves, with subnormals.
template <Half T>
__device__ __forceinline__ Word fma_pairs(Word a, Word b, Word c) {
  Word result;
  if constexpr (std::is_same_v<T, Float16>) {
    asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  } else {
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  }
  return result;
}

/// Two e4m3 codes as a pair of f16, from sm_89 on.
__device__ __forceinline__ Word widen_e4m3_pair(std::uint16_t codes) {
  Word pair;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(codes));
  return pair;
}

}  // namespace tilemul::tile::ptx
