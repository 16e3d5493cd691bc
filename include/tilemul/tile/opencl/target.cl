// How a tile is spread over work-items and their vectors. The program's build options choose:
//
//   TILE_SUB_GROUP     8 or 16 on a device with DPAS: its least size of sub-group
//   TILE_VECTOR        otherwise, the lanes of a work-item's vectors: 1, 2, 4, 8 or 16
//   TILE_ITEMS_DOWN    and the work-items that share a tile, as a grid
//   TILE_ITEMS_ACROSS
#ifndef TILEMUL_TILE_OPENCL_TARGET_CL
#define TILEMUL_TILE_OPENCL_TARGET_CL

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#ifndef TILE_SUB_GROUP
#define TILE_SUB_GROUP 0
#endif

#if TILE_SUB_GROUP
#define TILE_VECTOR 1
#define TILE_ITEMS_DOWN 1
#define TILE_ITEMS_ACROSS TILE_SUB_GROUP
#define TILE_KERNEL_ATTRIBUTES __attribute__((intel_reqd_sub_group_size(TILE_SUB_GROUP)))
#else
#ifndef TILE_VECTOR
#define TILE_VECTOR 8
#endif
#ifndef TILE_ITEMS_DOWN
#define TILE_ITEMS_DOWN 1
#endif
#ifndef TILE_ITEMS_ACROSS
#define TILE_ITEMS_ACROSS 1
#endif
#define TILE_KERNEL_ATTRIBUTES
#endif

/// The work-items of a team, which holds one tile, and the columns in one vector of each.
#define TILE_ITEMS (TILE_ITEMS_DOWN * TILE_ITEMS_ACROSS)
#define TILE_WIDTH (TILE_ITEMS_ACROSS * TILE_VECTOR)

// Shapes and types are constants only once their function is inlined.
#define TILE_INLINE static inline __attribute__((always_inline, unused))
#define TILE_OVERLOAD TILE_INLINE __attribute__((overloadable))
#define TILE_OUT_OF_LINE static __attribute__((noinline, unused))
#define TILE_UNROLL _Pragma("unroll")
#define TILE_ROLLED _Pragma("nounroll")

// A work-item that holds a whole tile is a CPU's. It indexes its stack for free, and so is spared
// the compiling of unrolled loops. A GPU cannot index its registers at all.
#define TILE_IS_ALONE (TILE_ITEMS == 1 && TILE_VECTOR > 1)
#if TILE_IS_ALONE
#define TILE_ROLLED_IF_ALONE TILE_ROLLED
#else
#define TILE_ROLLED_IF_ALONE TILE_UNROLL
#endif

#define TILE_JOIN_NOW(first, second) first##second
#define TILE_JOIN(first, second) TILE_JOIN_NOW(first, second)
/// A type or a built-in, with the width of the vectors.
#if TILE_VECTOR == 1
#define TILE_WIDE(name) name
#else
#define TILE_WIDE(name) TILE_JOIN(name, TILE_VECTOR)
#endif
#define TILE_AS(type, vector) TILE_WIDE(TILE_JOIN(as_, type))(vector)
#define TILE_CONVERT(type, vector) TILE_WIDE(TILE_JOIN(convert_, type))(vector)
#define TILE_LANE(type, vector, index) (((type*)&(vector))[index])

typedef TILE_WIDE(float) tile_floats;
typedef TILE_WIDE(int) tile_ints;
typedef TILE_WIDE(uint) tile_uints;
typedef TILE_WIDE(long) tile_longs;
typedef TILE_WIDE(ulong) tile_ulongs;

/// Which team of the launch this work-item belongs to, and its place in that team.
TILE_INLINE long tile_team(void) {
#if TILE_SUB_GROUP
  // Spelled so that the compiler sees that the whole sub-group agrees.
  return (get_global_offset(0) + get_group_id(0) * get_local_size(0)) / TILE_ITEMS +
         get_sub_group_id();
#else
  return get_global_id(0) / TILE_ITEMS;
#endif
}

TILE_INLINE int tile_item(void) {
#if TILE_SUB_GROUP
  return get_sub_group_local_id();
#else
  return TILE_ITEMS == 1 ? 0 : get_local_id(0) % TILE_ITEMS;
#endif
}

#endif
