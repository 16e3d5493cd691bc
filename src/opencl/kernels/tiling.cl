// Where a tile lies in C, and where its sums wait in the workspace.

typedef struct {
  Index item;
  Index row;
  Index column;
} Corner;

/// Tiles are numbered as `TileGrid` numbers them.
TILE_INLINE Corner corner_of(__global const Tiling* tiling, Index number) {
  const Index down = divide_up(tiling->m, tiling->tile_rows);
  const Index across = divide_up(tiling->n, tiling->tile_columns);
  if (down * across == 1) return (Corner){number, 0, 0};
  const Index in_item = number % (down * across);
  const Index top = in_item / (tiling->band * across) * tiling->band;
  const Index height = min(down - top, tiling->band);
  const Index in_band = in_item - top * across;
  return (Corner){number / (down * across), (top + in_band % height) * tiling->tile_rows,
                  in_band / height * tiling->tile_columns};
}

TILE_INLINE Buffer slot_at(__global const Tiling* tiling, const Buffer* buffers, Index slot,
                           int size) {
  return buffers[tiling->slots_buffer] + tiling->slots +
         slot * tiling->tile_rows * tiling->tile_columns * size;
}
