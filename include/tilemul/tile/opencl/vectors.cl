// Tiles held as values, row by row, and multiplied by register-blocked vector code. It is included
// once for each TILE_SCALAR.
#define TILE_SCALARS TILE_WIDE(TILE_SCALAR)

/// From memory of the type `stored` to the tile's own.
TILE_OVERLOAD TILE_SCALARS tile_rounded(TILE_SCALARS x, int type, int stored) {
  if (type == stored || type == TILE_SUM_TYPE(type)) return x;
  return TILE_FROM_BITS(type, TILE_TO_BITS(type, x));
}

TILE_OVERLOAD TILE_SCALAR tile_get(const TILE_SCALAR* held, int type, int index) {
  return held[index];
}

TILE_OVERLOAD void tile_set(TILE_SCALAR* held, int type, int index, TILE_SCALAR value) {
  const TILE_SCALARS rounded = tile_rounded((TILE_SCALARS)value, type, TILE_SUM_TYPE(type));
  held[index] = TILE_LANE(TILE_SCALAR, rounded, 0);
}

#ifndef TILEMUL_TILE_OPENCL_VECTORS_CL
#define TILEMUL_TILE_OPENCL_VECTORS_CL

/// Some neighbours in a row that a work-item holds, of which those from `begin` to `end` are
/// inside.
typedef struct {
  long offset;
  int begin;
  int end;
} tile_run;

TILE_INLINE int tile_run_length(tile_shape shape) {
  return shape.role == tile_role_a && shape.columns % TILE_VECTOR != 0 ? 1 : TILE_VECTOR;
}

TILE_INLINE tile_run tile_run_at(tile_shape shape, int index, tile_layout layout, long row,
                                 long column, bool is_inside) {
  const int in_row = shape.role == tile_role_a ? shape.columns : shape.columns / TILE_ITEMS_ACROSS;
  const int length = tile_run_length(shape);
  row += index / in_row;
  if (shape.role != tile_role_b)
    row += tile_item() / TILE_ITEMS_ACROSS * (shape.rows / TILE_ITEMS_DOWN);
  column += shape.role == tile_role_a ? index % in_row
                                      : index % in_row * TILE_ITEMS_ACROSS +
                                            tile_item() % TILE_ITEMS_ACROSS * TILE_VECTOR;
  const long offset = row * layout.row_stride + column * layout.column_stride;
  if (is_inside) return (tile_run){offset, 0, length};
  const int end = clamp(layout.columns - column, 0L, (long)length);
  return (tile_run){offset, clamp(-column, 0L, (long)length),
                    row >= 0 && row < layout.rows ? end : 0};
}

TILE_INLINE bool tile_is_whole(tile_run run, tile_layout layout) {
  return run.begin == 0 && run.end == TILE_VECTOR && layout.column_stride == 1;
}

#endif

#if TILE_VECTOR > 1
TILE_OVERLOAD void tile_transpose(TILE_SCALARS* square) {
  TILE_UNROLL
  for (int stage = 1; stage < TILE_VECTOR; stage *= 2) {
    TILE_SCALARS next[TILE_VECTOR];
    TILE_UNROLL
    for (int pair = 0; pair < TILE_VECTOR / 2; ++pair) {
      const TILE_SCALARS first = square[2 * pair];
      const TILE_SCALARS second = square[2 * pair + 1];
      next[pair] = (TILE_SCALARS)(first.even, second.even);
      next[pair + TILE_VECTOR / 2] = (TILE_SCALARS)(first.odd, second.odd);
    }
    TILE_UNROLL
    for (int row = 0; row < TILE_VECTOR; ++row) square[row] = next[row];
  }
}
#endif

TILE_OVERLOAD void tile_load_run(TILE_SCALAR* to, tile_shape shape, int stored,
                                 __global const uchar* data, tile_layout layout, tile_run run) {
  const int size = TILE_SIZE(stored);
  __global const uchar* const from = data + run.offset * size;
  if (tile_run_length(shape) == 1) {
    const ulong bits = run.begin < run.end ? tile_read_one(size, from) : 0;
    const TILE_SCALARS x =
        tile_rounded(TILE_FROM_BITS(stored, (tile_ulongs)bits), shape.type, stored);
    *to = TILE_LANE(TILE_SCALAR, x, 0);
    return;
  }
  const TILE_SCALARS x =
      tile_is_whole(run, layout)
          ? TILE_FROM_BITS(stored, tile_read_run(size, from))
          : TILE_FROM_BITS(
                stored, tile_gather(size, from, layout.column_stride * size, run.begin, run.end));
  *(TILE_SCALARS*)to = tile_rounded(x, shape.type, stored);
}

TILE_OVERLOAD void tile_load_held(TILE_SCALAR* held, tile_shape shape, int stored,
                                  __global const uchar* data, tile_layout layout, long row,
                                  long column, bool is_inside) {
  const int length = tile_run_length(shape);
  const int count = TILE_HELD_COUNT(shape.role, shape.type, shape.rows, shape.columns);
#if TILE_IS_ALONE
  const bool is_whole = is_inside || (row >= 0 && column >= 0 && row <= layout.rows - shape.rows &&
                                      column <= layout.columns - shape.columns);
  // A column-major tile is read down its columns, a square at a time.
  if (is_whole && layout.row_stride == 1 && length == TILE_VECTOR &&
      shape.rows % TILE_VECTOR == 0) {
    TILE_ROLLED
    for (int index = 0; index < count / TILE_VECTOR; index += TILE_VECTOR) {
      const int top = index / shape.columns * TILE_VECTOR;
      const int left = index % shape.columns;
      TILE_SCALARS square[TILE_VECTOR];
      TILE_UNROLL
      for (int next = 0; next < TILE_VECTOR; ++next) {
        const tile_run run = {row + top + (column + left + next) * layout.column_stride, 0,
                              TILE_VECTOR};
        tile_load_run((TILE_SCALAR*)(square + next), shape, stored, data, tile_row_major(0, 0, 0),
                      run);
      }
      tile_transpose(square);
      TILE_UNROLL
      for (int next = 0; next < TILE_VECTOR; ++next)
        *(TILE_SCALARS*)(held + (top + next) * shape.columns + left) = square[next];
    }
    return;
  }
  if (!is_inside && !(is_whole && layout.column_stride == 1)) {
    TILE_ROLLED
    for (int index = 0; index < count; index += length)
      tile_load_run(held + index, shape, stored, data, layout,
                    tile_run_at(shape, index, layout, row, column, false));
    return;
  }
  is_inside = true;
#endif
  TILE_UNROLL
  for (int index = 0; index < count; index += length)
    tile_load_run(held + index, shape, stored, data, layout,
                  tile_run_at(shape, index, layout, row, column, is_inside));
}

TILE_OVERLOAD void tile_store_held(const TILE_SCALAR* held, tile_shape shape, int stored,
                                   __global uchar* data, tile_layout layout, long row, long column,
                                   bool is_inside) {
  // Of the work-items that hold the same part of an operand, one writes it.
  if (shape.role == tile_role_a && tile_item() % TILE_ITEMS_ACROSS != 0) return;
  if (shape.role == tile_role_b && tile_item() / TILE_ITEMS_ACROSS != 0) return;
  const int size = TILE_SIZE(stored);
  const int length = tile_run_length(shape);
  TILE_ROLLED_IF_ALONE
  for (int index = 0; index < TILE_HELD_COUNT(shape.role, shape.type, shape.rows, shape.columns);
       index += length) {
    const tile_run run = tile_run_at(shape, index, layout, row, column, is_inside);
    __global uchar* const to = data + run.offset * size;
    const tile_ulongs bits = TILE_TO_BITS(
        stored, length == 1 ? (TILE_SCALARS)held[index] : *(const TILE_SCALARS*)(held + index));
    if (tile_is_whole(run, layout)) {
      tile_write_run(size, to, bits);
    } else {
      tile_scatter(size, to, layout.column_stride * size, run.begin, run.end, bits);
    }
  }
}

/// Each sum is one chain, in order of k.
TILE_OVERLOAD void tile_add_product(const TILE_SCALAR* a, tile_shape a_shape, const TILE_SCALAR* b,
                                    tile_shape b_shape, TILE_SCALAR* sums) {
  const int depth = a_shape.columns;
  const int across = b_shape.columns / TILE_WIDTH;
  TILE_ROLLED_IF_ALONE
  for (int k = 0; k < depth; ++k) {
    TILE_UNROLL
    for (int row = 0; row < a_shape.rows / TILE_ITEMS_DOWN; ++row) {
      TILE_UNROLL
      for (int vector = 0; vector < across; ++vector) {
        TILE_SCALARS* const sum = (TILE_SCALARS*)sums + row * across + vector;
        *sum = TILE_MULTIPLY_ADD((TILE_SCALARS)a[row * depth + k],
                                 ((const TILE_SCALARS*)b)[k * across + vector], *sum);
      }
    }
  }
}

#undef TILE_SCALARS
#undef TILE_SCALAR
#undef TILE_FROM_BITS
#undef TILE_TO_BITS
#undef TILE_MULTIPLY_ADD
