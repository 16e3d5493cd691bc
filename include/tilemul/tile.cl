// Tile kernels in a subset of C. One file of them compiles unchanged as OpenCL C 1.2, as C++ for
// the CPU, and under nvcc.
//
//     TILE_KERNEL(multiply, TILE_GLOBAL const tile_f16* a, ..., tile_index k) {
//       const tile_position at = TILE_POSITION;
//       TILE_SUMS(f32, 16, 16) sums;
//       tile_fill(sums, 0);
//       ...
//       tile_load(left, a, tile_row_major(m, k, k), at.row, step);
//       tile_mma(left, right, sums);
//       ...
//     }
//
// The verbs are macros, whose tile arguments must have no side effects.
#ifndef TILEMUL_TILE_CL
#define TILEMUL_TILE_CL

#ifndef __OPENCL_VERSION__
#include "tilemul/tile/c_subset.hpp"
#else
#include "tilemul/tile/opencl/tiles.cl"

#define TILE_GLOBAL __global
#define TILE_FUNCTION TILE_INLINE

/// The first argument holds a tile's rows and columns, and the grid's tiles down and across.
#define TILE_KERNEL(name, ...) \
  __kernel TILE_KERNEL_ATTRIBUTES void name(const long4 tile_grid, __VA_ARGS__)
/// The first element of the tile that this call of the kernel computes.
#define TILE_POSITION tile_position_in(tile_grid)

/// The types of tiles. An operand is f16, bf16, tf32, e4m3, e5m2, i8, u8, f32 or f64; sums are f32,
/// i32 or f64.
#define TILE_A(element, rows, columns) \
  TILE_OF(tile_role_a, tile_type_##element, tile_operand_##element, rows, columns)
#define TILE_B(element, rows, columns) \
  TILE_OF(tile_role_b, tile_type_##element, tile_operand_##element, rows, columns)
#define TILE_SUMS(element, rows, columns) \
  TILE_OF(tile_role_sums, tile_type_##element, tile_##element, rows, columns)

/// Sets every element, rounding `value` to the tile's type.
#define tile_fill(tile, value)                                       \
  do {                                                               \
    const TILE_VALUE_TYPE(tile) tile_value = (value);                \
    TILE_FOR_EACH_HELD(tile, TILE_SET(tile, tile_each, tile_value)); \
  } while (0)

/// The tile whose first element is at `row` and `column`. What lies outside the matrix is zero.
#define tile_load(tile, data, layout, row, column) \
  TILE_TRANSFER(tile_load_held, tile, data, layout, row, column, false)

/// The same without masks, for a tile that lies wholly inside, with its first element at `data`.
/// Where DPAS takes the tile, `data` and the layout's lines must start at multiples of four bytes.
#define tile_load_inside(tile, data, layout) \
  TILE_TRANSFER(tile_load_held, tile, data, layout, 0, 0, true)

/// Writes the elements that lie inside the matrix, rounded once to its type.
#define tile_store(data, layout, row, column, tile) \
  TILE_TRANSFER(tile_store_held, tile, data, layout, row, column, false)

/// sums += a * b. Products are exact or as good as f32's; the order of their sum is the device's.
#define tile_mma(a, b, sums)                                                                \
  do {                                                                                      \
    _Static_assert(TILE_ROLE(a) == tile_role_a && TILE_ROLE(b) == tile_role_b &&            \
                       TILE_ROLE(sums) == tile_role_sums,                                   \
                   "mma takes tiles of the roles a, b and sums, in that order");            \
    _Static_assert(TILE_ROWS(a) == TILE_ROWS(sums) && TILE_COLUMNS(a) == TILE_ROWS(b) &&    \
                       TILE_COLUMNS(b) == TILE_COLUMNS(sums),                               \
                   "mma takes tiles of M x K, K x N and M x N");                            \
    _Static_assert(TILE_SUM_TYPE(TILE_TYPE(a)) == TILE_TYPE(sums) &&                        \
                       TILE_SUM_TYPE(TILE_TYPE(b)) == TILE_TYPE(sums),                      \
                   "mma sums two floats in f32, two integers in i32, or two f64 in f64");   \
    _Static_assert(TILE_TYPE(a) == TILE_TYPE(b) || TILE_TYPE(sums) == tile_type_i32 ||      \
                       !(TILE_IS_SYSTOLIC(TILE_TYPE(a)) || TILE_IS_SYSTOLIC(TILE_TYPE(b))), \
                   "DPAS multiplies f16 only by f16, and bf16 only by bf16");               \
    tile_add_product((a).held, TILE_SHAPE(a), (b).held, TILE_SHAPE(b), (sums).held);        \
  } while (0)

/// result = function(x), or function(x, y), element by element, for tiles of one role and shape.
/// It also meets the zeros that stand for what lay outside a matrix.
#define tile_map(result, function, x)                                                          \
  do {                                                                                         \
    TILE_REQUIRE_ALIKE(result, x);                                                             \
    TILE_FOR_EACH_HELD(result, TILE_SET(result, tile_each, function(TILE_GET(x, tile_each)))); \
  } while (0)

#define tile_map2(result, function, x, y)                                                       \
  do {                                                                                          \
    TILE_REQUIRE_ALIKE(result, x);                                                              \
    TILE_REQUIRE_ALIKE(result, y);                                                              \
    TILE_FOR_EACH_HELD(                                                                         \
        result,                                                                                 \
        TILE_SET(result, tile_each, function(TILE_GET(x, tile_each), TILE_GET(y, tile_each)))); \
  } while (0)

#endif

/// The default layout: row-major, without gaps.
TILE_FUNCTION tile_layout tile_dense(tile_index rows, tile_index columns) {
  return tile_row_major(rows, columns, columns);
}

#endif
