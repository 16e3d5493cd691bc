// What lies behind the verbs of tile.cl: the types of matrices and tiles, and their checks.
#ifndef TILEMUL_TILE_OPENCL_TILES_CL
#define TILEMUL_TILE_OPENCL_TILES_CL

#include "tilemul/tile/opencl/numbers.cl"
#include "tilemul/tile/opencl/runs.cl"

typedef long tile_index;
typedef float tile_f32;
typedef int tile_i32;
typedef char tile_i8;
typedef uchar tile_u8;
typedef struct {
  ushort bits;
} tile_f16;
typedef struct {
  ushort bits;
} tile_bf16;
typedef struct {
  uchar bits;
} tile_e4m3;
typedef struct {
  uchar bits;
} tile_e5m2;

typedef struct {
  tile_index row;
  tile_index column;
  /// Which matrix of the batch.
  tile_index item;
} tile_position;

/// Tiles are numbered as `Grid::position` numbers them.
TILE_INLINE tile_position tile_position_in(long4 grid) {
  const long band = 8;
  const long in_item = tile_team() % (grid.z * grid.w);
  const long top = in_item / (band * grid.w) * band;
  const long height = min(grid.z - top, band);
  const long in_band = in_item - top * grid.w;
  return (tile_position){(top + in_band % height) * grid.x, in_band / height * grid.y,
                         tile_team() / (grid.z * grid.w)};
}

/// Strides count elements.
typedef struct {
  tile_index rows;
  tile_index columns;
  tile_index row_stride;
  tile_index column_stride;
} tile_layout;

TILE_INLINE tile_layout tile_row_major(tile_index rows, tile_index columns, tile_index leading) {
  return (tile_layout){rows, columns, leading, 1};
}

TILE_INLINE tile_layout tile_column_major(tile_index rows, tile_index columns, tile_index leading) {
  return (tile_layout){rows, columns, 1, leading};
}

enum { tile_role_a, tile_role_b, tile_role_sums };

typedef struct {
  int role;
  int type;
  int rows;
  int columns;
} tile_shape;

/// What a work-item holds of an operand: values, or for DPAS the bytes of codes.
typedef float tile_operand_f32, tile_operand_tf32, tile_operand_e4m3, tile_operand_e5m2;
#if TILE_SUB_GROUP
typedef uchar tile_operand_f16, tile_operand_bf16, tile_operand_i8, tile_operand_u8;
#else
typedef float tile_operand_f16, tile_operand_bf16;
typedef int tile_operand_i8, tile_operand_u8;
#endif

#define TILE_IS_SYSTOLIC(type) \
  (TILE_SUB_GROUP != 0 &&      \
   (TILE_SIZE(type) == 2 || (type) == tile_type_i8 || (type) == tile_type_u8))
#define TILE_SUM_TYPE(type) \
  (TILE_IS_INTEGER(type) ? tile_type_i32 : (type) == tile_type_f64 ? tile_type_f64 : tile_type_f32)

/// Without DPAS, a work-item holds whole rows of A and whole columns of B.
#define TILE_HELD_COUNT(role, type, rows, columns)                       \
  ((rows) * (columns) /                                                  \
   ((role) == tile_role_sums || TILE_IS_SYSTOLIC(type) ? TILE_ITEMS      \
    : (role) == tile_role_a                            ? TILE_ITEMS_DOWN \
                                                       : TILE_ITEMS_ACROSS))

/// The pointers are never used. Their types carry the tile's description to the verbs.
#define TILE_OF(role, type, Held, rows, columns)                                               \
  struct {                                                                                     \
    _Static_assert((rows) > 0 && (columns) > 0, "a tile has at least one row and one column"); \
    _Static_assert(role != tile_role_sums || TILE_SUM_TYPE(type) == type,                      \
                   "sums are f32, i32 or f64");                                                \
    _Static_assert(role == tile_role_a || (columns) % TILE_WIDTH == 0,                         \
                   "N does not fill this device's vectors; any multiple of 16 does");          \
    _Static_assert(role == tile_role_b ||                                                      \
                       (rows) % (TILE_IS_SYSTOLIC(type) ? 8 : TILE_ITEMS_DOWN) == 0,           \
                   "M does not suit this device; any multiple of 8 does");                     \
    _Static_assert(!TILE_IS_SYSTOLIC(type) ||                                                  \
                       (role == tile_role_a ? (columns) : (rows)) * TILE_SIZE(type) % 32 == 0, \
                   "for DPAS, K is a multiple of 16, or for bytes of 32");                     \
    Held held[TILE_HELD_COUNT(role, type, rows, columns) *                                     \
              (TILE_IS_SYSTOLIC(type) ? TILE_SIZE(type) : 1)]                                  \
        __attribute__((aligned(TILE_SUB_GROUP ? 32 : sizeof(Held) * TILE_VECTOR)));            \
    char (*role_tag)[role + 1];                                                                \
    char (*type_tag)[type + 1];                                                                \
    char (*shape_tag)[rows][columns];                                                          \
  }

#define TILE_ROLE(tile) ((int)sizeof(*(tile).role_tag) - 1)
#define TILE_TYPE(tile) ((int)sizeof(*(tile).type_tag) - 1)
#define TILE_COLUMNS(tile) ((int)sizeof(**(tile).shape_tag))
#define TILE_ROWS(tile) ((int)sizeof(*(tile).shape_tag) / TILE_COLUMNS(tile))
#define TILE_SHAPE(tile) \
  ((tile_shape){TILE_ROLE(tile), TILE_TYPE(tile), TILE_ROWS(tile), TILE_COLUMNS(tile)})

// These functions are only declared, for the types of their results.
#define TILE_TAG(element)             \
  __attribute__((overloadable)) char( \
      *tile_tag_of(__global const tile_##element*))[tile_type_##element + 1]
TILE_TAG(f32);
TILE_TAG(f16);
TILE_TAG(bf16);
TILE_TAG(e4m3);
TILE_TAG(e5m2);
TILE_TAG(i32);
TILE_TAG(i8);
TILE_TAG(u8);
#define TILE_TYPE_AT(data) ((int)sizeof(*tile_tag_of(data)) - 1)

#define TILE_VALUE_TYPE(tile) \
  __typeof__(__builtin_choose_expr(TILE_IS_INTEGER(TILE_TYPE(tile)), 0, (tile).held[0] + 0.0f))
#define TILE_GET(tile, index) ((TILE_VALUE_TYPE(tile))tile_get((tile).held, TILE_TYPE(tile), index))
#define TILE_SET(tile, index, value) \
  tile_set((tile).held, TILE_TYPE(tile), index, (TILE_VALUE_TYPE(tile))(value))
#define TILE_FOR_EACH_HELD(tile, statement)                                                 \
  TILE_UNROLL                                                                               \
  for (int tile_each = 0; tile_each < TILE_HELD_COUNT(TILE_ROLE(tile), TILE_TYPE(tile),     \
                                                      TILE_ROWS(tile), TILE_COLUMNS(tile)); \
       ++tile_each)                                                                         \
  statement

#define TILE_REQUIRE_ALIKE(first, second)                                                \
  _Static_assert(                                                                        \
      TILE_ROLE(first) == TILE_ROLE(second) && TILE_ROWS(first) == TILE_ROWS(second) &&  \
          TILE_COLUMNS(first) == TILE_COLUMNS(second) &&                                 \
          (TILE_ROLE(first) == tile_role_sums || TILE_TYPE(first) == TILE_TYPE(second)), \
      "map takes tiles of one role and shape, and operands of one type")

#define TILE_TRANSFER(function, tile, data, layout, row, column, is_inside)                      \
  do {                                                                                           \
    _Static_assert(TILE_SUM_TYPE(TILE_TYPE(tile)) == TILE_SUM_TYPE(TILE_TYPE_AT(data)),          \
                   "a tile and its matrix are both f64, both other floats, or both integers");   \
    function((tile).held, TILE_SHAPE(tile), TILE_TYPE_AT(data), (__global uchar*)(data), layout, \
             row, column, is_inside);                                                            \
  } while (0)

#define TILE_SCALAR float
#define TILE_FROM_BITS(type, bits) tile_decode(type, TILE_CONVERT(uint, bits))
#define TILE_TO_BITS(type, x) TILE_CONVERT(ulong, tile_encode(type, x, true))
#define TILE_MULTIPLY_ADD(a, b, sum) fma(a, b, sum)
#include "tilemul/tile/opencl/vectors.cl"

#define TILE_SCALAR int
#define TILE_FROM_BITS(type, bits) tile_decode_integer(type, TILE_CONVERT(uint, bits))
#define TILE_TO_BITS(type, x) TILE_CONVERT(ulong, tile_encode_integer(type, x))
#define TILE_MULTIPLY_ADD(a, b, sum) TILE_AS(int, TILE_AS(uint, mul24(a, b)) + TILE_AS(uint, sum))
#include "tilemul/tile/opencl/vectors.cl"

#ifdef cl_khr_fp64
typedef double tile_f64, tile_operand_f64;
TILE_TAG(f64);
#define TILE_SCALAR double
#define TILE_FROM_BITS(type, bits) TILE_AS(double, bits)
#define TILE_TO_BITS(type, x) TILE_AS(ulong, x)
#define TILE_MULTIPLY_ADD(a, b, sum) fma(a, b, sum)
#include "tilemul/tile/opencl/vectors.cl"
#endif

#if TILE_SUB_GROUP
#include "tilemul/tile/opencl/systolic.cl"
#endif

#endif
