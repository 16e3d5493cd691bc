// Operands held as Intel's DPAS instruction takes them
// (cl_intel_subgroup_matrix_multiply_accumulate). One instruction multiplies 8 rows of 32 bytes by
// one column for each work-item. A work-item holds its share of each of those rows, and all 32
// bytes of its column.
#ifndef TILEMUL_TILE_OPENCL_SYSTOLIC_CL
#define TILEMUL_TILE_OPENCL_SYSTOLIC_CL

#define TILE_STEP_BYTES 32
#define TILE_SHARE_BYTES (TILE_STEP_BYTES / TILE_SUB_GROUP)
#if TILE_SUB_GROUP == 8
typedef int8 tile_signed_rows;
typedef uint8 tile_unsigned_rows;
#else
typedef short8 tile_signed_rows;
typedef ushort8 tile_unsigned_rows;
#endif

// Some compilers have these built-ins, but do not declare them.
#ifndef cl_intel_subgroup_matrix_multiply_accumulate
#define TILE_DECLARE(Sums, name, A, B) \
  Sums __attribute__((overloadable)) intel_sub_group_##name(A a, B b, Sums sums)
TILE_DECLARE(float8, f16_f16_matrix_mad_k16, tile_signed_rows, int8);
TILE_DECLARE(float8, bf16_bf16_matrix_mad_k16, tile_signed_rows, int8);
TILE_DECLARE(int8, i8_i8_matrix_mad_k32, tile_signed_rows, int8);
TILE_DECLARE(int8, i8_u8_matrix_mad_k32, tile_signed_rows, uint8);
TILE_DECLARE(int8, u8_i8_matrix_mad_k32, tile_unsigned_rows, int8);
TILE_DECLARE(int8, u8_u8_matrix_mad_k32, tile_unsigned_rows, uint8);
#endif

typedef ushort __attribute__((may_alias)) tile_held_ushort;
typedef uint __attribute__((may_alias)) tile_held_uint;

TILE_INLINE uint tile_held_bits(const uchar* held, int size) {
  return size == 1   ? *held
         : size == 2 ? *(const tile_held_ushort*)held
                     : *(const tile_held_uint*)held;
}

TILE_INLINE void tile_hold_bits(uchar* held, int size, uint bits) {
  if (size == 1) *held = bits;
  if (size == 2) *(tile_held_ushort*)held = bits;
  if (size == 4) *(tile_held_uint*)held = bits;
}

/// f32 holds every code's value.
TILE_OVERLOAD float tile_get(const uchar* held, int type, int index) {
  return tile_decode(type, tile_held_bits(held + index * TILE_SIZE(type), TILE_SIZE(type)));
}

TILE_OVERLOAD void tile_set(uchar* held, int type, int index, float value) {
  tile_hold_bits(held + index * TILE_SIZE(type), TILE_SIZE(type), tile_encode(type, value, true));
}

/// The row and the column of the element at a byte of those held. A's are ordered by step and then
/// by row, and B's by column and then by k.
TILE_INLINE int2 tile_place_of(tile_shape shape, int byte) {
  const int size = TILE_SIZE(shape.type);
  if (shape.role == tile_role_b) {
    const int index = byte / size;
    return (int2)(index % shape.rows, index / shape.rows * TILE_SUB_GROUP + tile_item());
  }
  const int share = byte / TILE_SHARE_BYTES;
  return (int2)(share % shape.rows,
                (share / shape.rows * TILE_STEP_BYTES + byte % TILE_SHARE_BYTES) / size +
                    tile_item() * (TILE_SHARE_BYTES / size));
}

TILE_INLINE bool tile_holds(tile_layout layout, long row, long column) {
  return row >= 0 && row < layout.rows && column >= 0 && column < layout.columns;
}

TILE_INLINE uint tile_recode(int from, int to, uint code) {
  return from == to ? code : tile_encode(to, tile_decode(from, code), true);
}

TILE_OVERLOAD void tile_load_held(uchar* held, tile_shape shape, int stored,
                                  __global const uchar* data, tile_layout layout, long row,
                                  long column, bool is_inside) {
  const int size = TILE_SIZE(shape.type);
  const int bytes = shape.rows * shape.columns * size / TILE_SUB_GROUP;
  const bool is_a = shape.role == tile_role_a;
  if (is_inside && stored == shape.type && (is_a ? layout.column_stride : layout.row_stride) == 1) {
    const int word = is_a ? TILE_SHARE_BYTES : 4;
    TILE_UNROLL
    for (int byte = 0; byte < bytes; byte += word) {
      const int2 at = tile_place_of(shape, byte);
      const long offset = at.x * layout.row_stride + at.y * layout.column_stride;
      tile_hold_bits(held + byte, word, tile_read_one(word, data + offset * size));
    }
    return;
  }
  TILE_UNROLL
  for (int byte = 0; byte < bytes; byte += size) {
    const long2 at = (long2)(row, column) + convert_long2(tile_place_of(shape, byte));
    const long offset = at.x * layout.row_stride + at.y * layout.column_stride;
    const uint code = is_inside || tile_holds(layout, at.x, at.y)
                          ? tile_read_one(TILE_SIZE(stored), data + offset * TILE_SIZE(stored))
                          : 0;
    tile_hold_bits(held + byte, size, tile_recode(stored, shape.type, code));
  }
}

TILE_OVERLOAD void tile_store_held(const uchar* held, tile_shape shape, int stored,
                                   __global uchar* data, tile_layout layout, long row, long column,
                                   bool is_inside) {
  const int size = TILE_SIZE(shape.type);
  TILE_UNROLL
  for (int byte = 0; byte < shape.rows * shape.columns * size / TILE_SUB_GROUP; byte += size) {
    const long2 at = (long2)(row, column) + convert_long2(tile_place_of(shape, byte));
    const long offset = at.x * layout.row_stride + at.y * layout.column_stride;
    if (tile_holds(layout, at.x, at.y)) {
      tile_write_one(TILE_SIZE(stored), data + offset * TILE_SIZE(stored),
                     tile_recode(shape.type, stored, tile_held_bits(held + byte, size)));
    }
  }
}

TILE_OVERLOAD float8 tile_dpas(int a_type, const uchar* a, int b_type, const uchar* b,
                               float8 sums) {
  const tile_signed_rows rows = *(const tile_signed_rows*)a;
  return a_type == tile_type_f16
             ? intel_sub_group_f16_f16_matrix_mad_k16(rows, *(const int8*)b, sums)
             : intel_sub_group_bf16_bf16_matrix_mad_k16(rows, *(const int8*)b, sums);
}

TILE_OVERLOAD int8 tile_dpas(int a_type, const uchar* a, int b_type, const uchar* b, int8 sums) {
  if (a_type == tile_type_i8) {
    const tile_signed_rows rows = *(const tile_signed_rows*)a;
    return b_type == tile_type_i8
               ? intel_sub_group_i8_i8_matrix_mad_k32(rows, *(const int8*)b, sums)
               : intel_sub_group_i8_u8_matrix_mad_k32(rows, *(const uint8*)b, sums);
  }
  const tile_unsigned_rows rows = *(const tile_unsigned_rows*)a;
  return b_type == tile_type_i8
             ? intel_sub_group_u8_i8_matrix_mad_k32(rows, *(const int8*)b, sums)
             : intel_sub_group_u8_u8_matrix_mad_k32(rows, *(const uint8*)b, sums);
}

// Sums that are one sub-group wide lie as the instruction takes them, and are not moved.
#define TILE_DEFINE_PRODUCT(Sum)                                                                 \
  TILE_OVERLOAD void tile_add_product(const uchar* a, tile_shape a_shape, const uchar* b,        \
                                      tile_shape b_shape, Sum* sums) {                           \
    const int steps = a_shape.columns * TILE_SIZE(a_shape.type) / TILE_STEP_BYTES;               \
    const int across = b_shape.columns / TILE_SUB_GROUP;                                         \
    TILE_UNROLL                                                                                  \
    for (int step = 0; step < steps; ++step) {                                                   \
      TILE_UNROLL                                                                                \
      for (int column = 0; column < across; ++column) {                                          \
        TILE_UNROLL                                                                              \
        for (int top = 0; top < a_shape.rows; top += 8) {                                        \
          Sum* const first = sums + top * across + column;                                       \
          Sum##8 eight;                                                                          \
          if (across == 1) eight = *(Sum##8 *)first;                                             \
          TILE_UNROLL                                                                            \
          for (int row = 0; across > 1 && row < 8; ++row)                                        \
            TILE_LANE(Sum, eight, row) = first[row * across];                                    \
          eight = tile_dpas(a_shape.type, a + (step * a_shape.rows + top) * TILE_SHARE_BYTES,    \
                            b_shape.type, b + (column * steps + step) * TILE_STEP_BYTES, eight); \
          if (across == 1) *(Sum##8 *)first = eight;                                             \
          TILE_UNROLL                                                                            \
          for (int row = 0; across > 1 && row < 8; ++row)                                        \
            first[row * across] = TILE_LANE(Sum, eight, row);                                    \
        }                                                                                        \
      }                                                                                          \
    }                                                                                            \
  }

TILE_DEFINE_PRODUCT(float)
TILE_DEFINE_PRODUCT(int)

#endif
