// Every verb of tile.cl, and every type that all devices have.
#include <tilemul/tile.cl>

// A batch of products whose tiles are 16 x 32. B is column-major.
#define PRODUCT_KERNEL(name, a_type, a_stored, b_type, b_stored, sum_type, depth)               \
  TILE_KERNEL(name, TILE_GLOBAL const tile_##a_stored* a, TILE_GLOBAL const tile_##b_stored* b, \
              TILE_GLOBAL tile_##sum_type* c, int m, int n, int k) {                            \
    const tile_position at = TILE_POSITION;                                                     \
    TILE_A(a_type, 16, depth) left;                                                             \
    TILE_B(b_type, depth, 32) right;                                                            \
    TILE_SUMS(sum_type, 16, 32) sums;                                                           \
    tile_fill(sums, 1);                                                                         \
    for (int step = 0; step < k; step += (depth)) {                                             \
      tile_load(left, a + (at.item * m * k), tile_dense(m, k), at.row, step);                   \
      tile_load(right, b, tile_column_major(k, n, k), step, at.column);                         \
      tile_mma(left, right, sums);                                                              \
    }                                                                                           \
    tile_store(c + (at.item * m * n), tile_dense(m, n), at.row, at.column, sums);               \
  }

PRODUCT_KERNEL(of_bf16, bf16, bf16, bf16, bf16, f32, 32)
PRODUCT_KERNEL(of_tf32, tf32, f32, tf32, f32, f32, 8)
PRODUCT_KERNEL(of_bytes, u8, u8, i8, i8, i32, 32)

TILE_FUNCTION float doubled(float x) { return 2 * x; }
TILE_FUNCTION float larger(float x, float y) { return x > y ? x : y; }

// c = max(2 a shifted, floor) in f16, where `shifted` is b moved down and right by `shift`.
TILE_KERNEL(mapped, TILE_GLOBAL const tile_f16* a, TILE_GLOBAL const tile_f16* b,
            TILE_GLOBAL tile_f16* c, float floor_value, short shift) {
  TILE_A(f16, 16, 16) left;
  TILE_B(f16, 16, 16) right;
  TILE_SUMS(f32, 16, 16) sums;
  TILE_SUMS(f32, 16, 16) floors;
  tile_fill(sums, 0);
  tile_fill(floors, floor_value);
  tile_load_inside(left, a, tile_dense(16, 16));
  tile_map(left, doubled, left);
  tile_load(right, b, tile_dense(16, 16), -shift, -shift);
  tile_mma(left, right, sums);
  tile_map2(sums, larger, sums, floors);
  tile_store(c, tile_dense(16, 16), 0, 0, sums);
}
