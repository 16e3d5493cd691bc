// The kernels of the four tensor tests of OpenJDK's HAT: f16 times f16, in four layouts. This one
// file is OpenCL C, C++ and CUDA.
#include <tilemul/tile.cl>

enum { side = 16 };  // NOLINT(performance-enum-size): this is also C

TILE_FUNCTION void multiply_tile(tile_position at, TILE_GLOBAL const tile_f16* a,
                                 tile_layout a_layout, TILE_GLOBAL const tile_f16* b,
                                 tile_layout b_layout, TILE_GLOBAL float* c, tile_layout c_layout) {
  TILE_A(f16, side, side) left;
  TILE_B(f16, side, side) right;
  TILE_SUMS(f32, side, side) sums;
  tile_fill(sums, 0);
  for (tile_index step = 0; step < a_layout.columns; step += side) {
    tile_load(left, a, a_layout, at.row, step);
    tile_load(right, b, b_layout, step, at.column);
    tile_mma(left, right, sums);
  }
  tile_store(c, c_layout, at.row, at.column, sums);
}

#define PRODUCT                                                                       \
  TILE_GLOBAL const tile_f16 *a, TILE_GLOBAL const tile_f16 *b, TILE_GLOBAL float *c, \
      tile_index m, tile_index n, tile_index k

TILE_KERNEL(all_by_columns, PRODUCT) {
  multiply_tile(TILE_POSITION, a, tile_column_major(m, k, m), b, tile_column_major(k, n, k), c,
                tile_column_major(m, n, m));
}

TILE_KERNEL(a_by_rows, PRODUCT) {
  multiply_tile(TILE_POSITION, a, tile_row_major(m, k, k), b, tile_column_major(k, n, k), c,
                tile_column_major(m, n, m));
}

TILE_KERNEL(all_by_rows, PRODUCT) {
  multiply_tile(TILE_POSITION, a, tile_row_major(m, k, k), b, tile_row_major(k, n, n), c,
                tile_row_major(m, n, n));
}

TILE_KERNEL(by_default, PRODUCT) {
  multiply_tile(TILE_POSITION, a, tile_dense(m, k), b, tile_dense(k, n), c, tile_dense(m, n));
}
