// The main loop on DPAS, 32 bytes of K at a time.
//
//   A_TYPE, B_TYPE  both f16, both bf16, or i8 and u8 in any pairing
//   A_IS_COPIED     whether A lies as the instruction takes it; otherwise its lines are contiguous
//   B_IS_COPIED     the same for B; otherwise
//   B_ALONG_K       its lines are contiguous, or
//   B_INTERLEAVE    this many k of a line lie side by side; only halves may lie alone
//
// Block reads take one address for the whole sub-group, which spares registers. Should they run
// out, Intel's compiler stops unrolling, and the tiles end up in memory.

#define SIZE TILE_SIZE(TYPE_CODE(A_TYPE))
#define DEPTH (TILE_STEP_BYTES / SIZE)

typedef TILE_JOIN(TOTAL_SCALAR, 8) Eight;
typedef WITH_EXPANDED(TILE_A, A_TYPE, ROWS, DEPTH) Left;
typedef WITH_EXPANDED(TILE_B, B_TYPE, DEPTH, TILE_WIDTH) Right;

#if TILE_SUB_GROUP == 8
typedef uint RowPart;
#define READ_ROW intel_sub_group_block_read
#define READ_EIGHT_ROWS intel_sub_group_block_read8
#else
typedef ushort RowPart;
#define READ_ROW intel_sub_group_block_read_us
#define READ_EIGHT_ROWS intel_sub_group_block_read_us8
#endif

TILE_INLINE void load_left(Left* left, Buffer from, Index line_stride) {
  TILE_UNROLL
  for (int eight = 0; eight < ROWS / 8; ++eight) {
#if A_IS_COPIED
    const tile_unsigned_rows rows =
        READ_EIGHT_ROWS((__global const RowPart*)(from + eight * 8 * TILE_STEP_BYTES));
#else
    tile_unsigned_rows rows;
    TILE_UNROLL
    for (int row = 0; row < 8; ++row, from += line_stride)
      TILE_LANE(RowPart, rows, row) = READ_ROW((__global const RowPart*)from);
#endif
    ((tile_unsigned_rows*)left->held)[eight] = rows;
  }
}

TILE_INLINE void load_right(Right* right, Buffer from, Index line_stride, Index k_stride) {
#if B_IS_COPIED
  const uint8 words = intel_sub_group_block_read8((__global const uint*)from);
#elif B_ALONG_K
  const uint8 words = vload8(0, (__global const uint*)(from + tile_item() * line_stride));
#else
  uint8 words;
  TILE_UNROLL
  for (int word = 0; word < 8; ++word, from += (B_INTERLEAVE == 1 ? 2 : 1) * k_stride) {
    TILE_LANE(uint, words, word) =
        B_INTERLEAVE > 1
            ? intel_sub_group_block_read((__global const uint*)from)
            : upsample(intel_sub_group_block_read_us((__global const ushort*)(from + k_stride)),
                       intel_sub_group_block_read_us((__global const ushort*)from));
  }
#endif
  *(uint8*)right->held = words;
}

TILE_INLINE void multiply_block(const Work* work, Totals* totals, Index row, Index column, Index k,
                                int depth, bool is_new) {
  const Job job = work->job;
  const Index a_stride = job->a.line_stride;
  const Index b_stride = job->b.k_stride;
  const Index a_step = A_IS_COPIED ? ROWS * TILE_STEP_BYTES : TILE_STEP_BYTES;
  const Index b_step = DEPTH / B_INTERLEAVE * b_stride;
  const int panel = B_IS_COPIED ? TILE_WIDTH : B_ALONG_K ? 1 : panel_lines;
  Buffer a =
      work->a + first_row_read(job, row) / (A_IS_COPIED ? ROWS : 1) * a_stride + k / DEPTH * a_step;
  Buffer b[STRIPS];
  // `totals` is indexed in loops, and so lies in memory. These stay in registers.
  Totals sums[STRIPS];
  TILE_UNROLL
  for (int strip = 0; strip < STRIPS; ++strip) {
    const Index first = first_column_read(job, column + strip * TILE_WIDTH);
    b[strip] = work->b + first / panel * job->b.line_stride + first % panel * B_INTERLEAVE * SIZE +
               k / DEPTH * b_step;
    tile_fill(sums[strip], 0);
  }
  TILE_ROLLED
  for (int done = 0; done < depth; done += DEPTH, a += a_step) {
    Left left;
    load_left(&left, a, a_stride);
    TILE_UNROLL
    for (int strip = 0; strip < STRIPS; ++strip) {
      Right right;
      load_right(&right, b[strip], job->b.line_stride, b_stride);
      tile_mma(left, right, sums[strip]);
      b[strip] += b_step;
    }
  }
  TILE_UNROLL
  for (int strip = 0; strip < STRIPS; ++strip) {
    TILE_UNROLL
    for (int next = 0; next < ROWS / 8; ++next)
      ((Eight*)totals[strip].held)[next] = ((Eight*)sums[strip].held)[next];
  }
}
