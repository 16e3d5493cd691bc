// The instructions with which a warpgroup of sm_90a multiplies. The emulator replaces this file
// too.
#pragma once

#include "tilemul/tile/ptx.hpp"

namespace tilemul::tile::ptx {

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

// An instruction's name and its list of registers must be literals. They are named by its columns.
#define TILEMUL_LIST_16 "%3, %4, %5, %6, %7, %8, %9, %10"
#define TILEMUL_LIST_32 TILEMUL_LIST_16 ", %11, %12, %13, %14, %15, %16, %17, %18"
#define TILEMUL_LIST_48 TILEMUL_LIST_32 ", %19, %20, %21, %22, %23, %24, %25, %26"
#define TILEMUL_LIST_64 TILEMUL_LIST_48 ", %27, %28, %29, %30, %31, %32, %33, %34"
#define TILEMUL_LIST_80 TILEMUL_LIST_64 ", %35, %36, %37, %38, %39, %40, %41, %42"
#define TILEMUL_LIST_96 TILEMUL_LIST_80 ", %43, %44, %45, %46, %47, %48, %49, %50"
#define TILEMUL_LIST_112 TILEMUL_LIST_96 ", %51, %52, %53, %54, %55, %56, %57, %58"
#define TILEMUL_LIST_128 TILEMUL_LIST_112 ", %59, %60, %61, %62, %63, %64, %65, %66"
#define TILEMUL_LIST_144 TILEMUL_LIST_128 ", %67, %68, %69, %70, %71, %72, %73, %74"
#define TILEMUL_LIST_160 TILEMUL_LIST_144 ", %75, %76, %77, %78, %79, %80, %81, %82"
#define TILEMUL_LIST_176 TILEMUL_LIST_160 ", %83, %84, %85, %86, %87, %88, %89, %90"
#define TILEMUL_LIST_192 TILEMUL_LIST_176 ", %91, %92, %93, %94, %95, %96, %97, %98"
#define TILEMUL_LIST_208 TILEMUL_LIST_192 ", %99, %100, %101, %102, %103, %104, %105, %106"
#define TILEMUL_LIST_224 TILEMUL_LIST_208 ", %107, %108, %109, %110, %111, %112, %113, %114"
#define TILEMUL_LIST_240 TILEMUL_LIST_224 ", %115, %116, %117, %118, %119, %120, %121, %122"
#define TILEMUL_LIST_256 TILEMUL_LIST_240 ", %123, %124, %125, %126, %127, %128, %129, %130"

#define TILEMUL_FOUR(as, at) as(sums[at]), as(sums[at + 1]), as(sums[at + 2]), as(sums[at + 3])
#define TILEMUL_EIGHT(as, at) TILEMUL_FOUR(as, at), TILEMUL_FOUR(as, at + 4)
#define TILEMUL_SUMS_16(as) TILEMUL_EIGHT(as, 0)
#define TILEMUL_SUMS_32(as) TILEMUL_SUMS_16(as), TILEMUL_EIGHT(as, 8)
#define TILEMUL_SUMS_48(as) TILEMUL_SUMS_32(as), TILEMUL_EIGHT(as, 16)
#define TILEMUL_SUMS_64(as) TILEMUL_SUMS_48(as), TILEMUL_EIGHT(as, 24)
#define TILEMUL_SUMS_80(as) TILEMUL_SUMS_64(as), TILEMUL_EIGHT(as, 32)
#define TILEMUL_SUMS_96(as) TILEMUL_SUMS_80(as), TILEMUL_EIGHT(as, 40)
#define TILEMUL_SUMS_112(as) TILEMUL_SUMS_96(as), TILEMUL_EIGHT(as, 48)
#define TILEMUL_SUMS_128(as) TILEMUL_SUMS_112(as), TILEMUL_EIGHT(as, 56)
#define TILEMUL_SUMS_144(as) TILEMUL_SUMS_128(as), TILEMUL_EIGHT(as, 64)
#define TILEMUL_SUMS_160(as) TILEMUL_SUMS_144(as), TILEMUL_EIGHT(as, 72)
#define TILEMUL_SUMS_176(as) TILEMUL_SUMS_160(as), TILEMUL_EIGHT(as, 80)
#define TILEMUL_SUMS_192(as) TILEMUL_SUMS_176(as), TILEMUL_EIGHT(as, 88)
#define TILEMUL_SUMS_208(as) TILEMUL_SUMS_192(as), TILEMUL_EIGHT(as, 96)
#define TILEMUL_SUMS_224(as) TILEMUL_SUMS_208(as), TILEMUL_EIGHT(as, 104)
#define TILEMUL_SUMS_240(as) TILEMUL_SUMS_224(as), TILEMUL_EIGHT(as, 112)
#define TILEMUL_SUMS_256(as) TILEMUL_SUMS_240(as), TILEMUL_EIGHT(as, 120)

// The descriptors and the flag are outputs only so that they have the same numbers in every list.
#define TILEMUL_ISSUE(columns, as, name, rest)                                        \
  if constexpr (Columns == columns) {                                                 \
    asm volatile(                                                                     \
        "{ .reg .pred adds;\n setp.ne.b32 adds, %2, 0;\n"                             \
        "wgmma.mma_async.sync.aligned.m64n" #columns name " {" TILEMUL_LIST_##columns \
        "}, %0, %1, adds" rest "; }"                                                  \
        : "+l"(a), "+l"(b), "+r"(adds), TILEMUL_SUMS_##columns(as));                  \
  }

// clang-format off
#define TILEMUL_ISSUE_ANY(...) \
  TILEMUL_ISSUE(16, __VA_ARGS__) TILEMUL_ISSUE(32, __VA_ARGS__) \
  TILEMUL_ISSUE(48, __VA_ARGS__) TILEMUL_ISSUE(64, __VA_ARGS__) \
  TILEMUL_ISSUE(80, __VA_ARGS__) TILEMUL_ISSUE(96, __VA_ARGS__) \
  TILEMUL_ISSUE(112, __VA_ARGS__) TILEMUL_ISSUE(128, __VA_ARGS__) \
  TILEMUL_ISSUE(144, __VA_ARGS__) TILEMUL_ISSUE(160, __VA_ARGS__) \
  TILEMUL_ISSUE(176, __VA_ARGS__) TILEMUL_ISSUE(192, __VA_ARGS__) \
  TILEMUL_ISSUE(208, __VA_ARGS__) TILEMUL_ISSUE(224, __VA_ARGS__) \
  TILEMUL_ISSUE(240, __VA_ARGS__) TILEMUL_ISSUE(256, __VA_ARGS__)
// clang-format on

#define TILEMUL_WGMMA(A, B, turns_a, turns_b, as, name, rest)                                    \
  template <int Columns, int Count>                                                              \
  __device__ __forceinline__ void wgmma(Wgmma<A, B, turns_a, turns_b>, ValueOf<A>(&sums)[Count], \
                                        std::uint64_t a, std::uint64_t b, int adds) {            \
    static_assert(Columns % 16 == 0 && Columns <= 2 * Count);                                    \
    TILEMUL_ISSUE_ANY(as, name, rest)                                                            \
  }

#define TILEMUL_HALVES(turns_a, turns_b)                                         \
  TILEMUL_WGMMA(Float16, Float16, turns_a, turns_b, "+f", "k16.f32.f16.f16",     \
                ", 1, 1, " #turns_a ", " #turns_b)                               \
  TILEMUL_WGMMA(BFloat16, BFloat16, turns_a, turns_b, "+f", "k16.f32.bf16.bf16", \
                ", 1, 1, " #turns_a ", " #turns_b)

/// Starts to multiply 64 rows by `Columns`, over 32 bytes of K. `a` and `b` are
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
