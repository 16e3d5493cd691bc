// The main loop on DPAS, 32 bytes of K at a time.
//
//   A_TYPE, B_TYPE  both f16, both bf16, or i8 and u8 in any pairing
//   A_IS_COPIED     whether A lies as the instruction takes it; otherwise its lines are contiguous
//   B_IS_COPIED     the same for B; otherwise it is row-major or in packed panels, where
//   B_INTERLEAVE    this many k of a line lie side by side

#define SIZE TILE_SIZE(TYPE_CODE(A_TYPE))
#define DEPTH (TILE_STEP_BYTES / SIZE)

typedef WITH_EXPANDED(TILE_A, A_TYPE, ROWS, DEPTH) Left;
typedef WITH_EXPANDED(TILE_B, B_TYPE, DEPTH, TILE_WIDTH) Right;

TILE_INLINE void load_left(Left* left, Buffer from, Index line_stride) {
#if A_IS_COPIED
  TILE_UNROLL
  for (int eight = 0; eight < ROWS / 8; ++eight) {
    const Buffer rows = from + eight * 8 * TILE_STEP_BYTES;
#if TILE_SUB_GROUP == 8
    ((uint8*)left->held)[eight] = intel_sub_group_block_read8((__global const uint*)rows);
#else
    ((ushort8*)left->held)[eight] = intel_sub_group_block_read_us8((__global const ushort*)rows);
#endif
  }
#else
  tile_load_inside(*left, (__global const ELEMENT(A_TYPE)*)from,
                   tile_row_major(ROWS, DEPTH, line_stride / SIZE));
#endif
}

TILE_INLINE void load_right(Right* right, Buffer from, Index k_stride) {
#if B_IS_COPIED
  *(uint8*)right->held = intel_sub_group_block_read8((__global const uint*)from);
#elif B_INTERLEAVE == 1
  tile_load_inside(*right, (__global const ELEMENT(B_TYPE)*)from,
                   tile_row_major(DEPTH, TILE_WIDTH, k_stride / SIZE));
#else
  TILE_UNROLL
  for (int word = 0; word < 8; ++word)
    tile_hold_bits(right->held + 4 * word, 4,
                   ((__global const uint*)(from + word * k_stride))[tile_item()]);
#endif
}

TILE_INLINE void multiply_block(const Work* work, Totals* totals, Index row, Index column, Index k,
                                int depth, bool is_new) {
  const Job job = work->job;
  const Index a_stride = job->a.line_stride;
  const Index b_stride = job->b.k_stride;
  const Index a_step = A_IS_COPIED ? ROWS * TILE_STEP_BYTES : TILE_STEP_BYTES;
  const Index b_step = DEPTH / B_INTERLEAVE * b_stride;
  const int panel = B_IS_COPIED ? TILE_WIDTH : panel_lines;
  Buffer a =
      work->a + first_row_read(job, row) / (A_IS_COPIED ? ROWS : 1) * a_stride + k / DEPTH * a_step;
  Buffer b[STRIPS];
  TILE_UNROLL
  for (int strip = 0; strip < STRIPS; ++strip) {
    const Index first = first_column_read(job, column + strip * TILE_WIDTH);
    b[strip] = work->b + first / panel * job->b.line_stride + first % panel * B_INTERLEAVE * SIZE +
               k / DEPTH * b_step;
    tile_fill(totals[strip], 0);
  }
  TILE_ROLLED
  for (int done = 0; done < depth; done += DEPTH, a += a_step) {
    Left left;
    load_left(&left, a, a_stride);
    TILE_UNROLL
    for (int strip = 0; strip < STRIPS; ++strip) {
      Right right;
      load_right(&right, b[strip], b_stride);
      tile_mma(left, right, totals[strip]);
      b[strip] += b_step;
    }
  }
}
