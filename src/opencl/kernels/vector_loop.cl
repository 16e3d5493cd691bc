// The main loop without DPAS: one FMA chain for each sum, in order of k. Integers take it too, in
// chains so short that f32 holds them exactly.
//
//   A_ALONG_K     whether A's lines are contiguous; otherwise each k of a panel is
//   A_TYPE        on a GPU, the wide float that A is stored in
//   B_TYPE        any type; each k of a panel is contiguous, or
//   B_INTERLEAVE  this many k of a line share a word
//   B_IS_SCALED   whether B has a zero point, or a scale that varies along K
//   SUMS_BLOCKS   whether both are integers, whose exact sum over each block meets their two scales

typedef WITH_EXPANDED(TILE_SUMS, FLOAT_NAME, ROWS, TILE_WIDTH) Chains;
typedef WITH_EXPANDED(TILE_A, FLOAT_NAME, ROWS, 1) Left;
typedef WITH_EXPANDED(TILE_B, FLOAT_NAME, 1, TILE_WIDTH) Right;

#define B_BITS (B_INTERLEAVE > 1 ? 32 / B_INTERLEAVE : 8 * TILE_SIZE(TYPE_CODE(B_TYPE)))
#define UNROLLED_DEPTH (IS_CPU && B_INTERLEAVE < 4 ? 4 : B_INTERLEAVE)

TILE_INLINE Index line_offset(__global const Source* source, Index line, int unit) {
  return line / panel_lines * source->line_stride + line % panel_lines * unit;
}

TILE_INLINE Floats floats_from(int type, Buffer from) {
#if IS_DOUBLE
  if (type == tile_type_f64) return TILE_AS(double, tile_read_run(8, from));
#endif
  return TILE_CONVERT(Float, tile_decode(type, tile_read_codes(TILE_SIZE(type), from)));
}

#if IS_CPU
// A worker first widens the rows into its cache: in vectors, and once for all the tile's columns.
#define A_TYPE FLOAT_NAME
#define A_LAYOUT(job) \
  (A_ALONG_K ? tile_row_major(ROWS, 1, strip_pitch) : tile_column_major(ROWS, 1, TILE_VECTOR))
#define A_STEP(job) (A_ALONG_K ? 1 : TILE_VECTOR)

TILE_INLINE void widen_rows(int type, __global Float* strip, const Work* work, Index row, Index k,
                            int depth) {
  __global const Source* const a = &work->job->a;
  const int size = TILE_SIZE(type);
  if (!A_ALONG_K) {
    const Index stride = a->k_stride;
    const Buffer from = work->a + line_offset(a, row, size) + k * stride;
    for (int next = 0; next < depth; ++next)
      ((__global Floats*)strip)[next] = floats_from(type, from + next * stride);
    return;
  }
  TILE_ROLLED
  for (int line = 0; line < ROWS; ++line) {
    const Buffer from = work->a + (row + line) * a->line_stride + k * size;
    __global Float* const to = strip + line * strip_pitch;
    int next = 0;
    for (; next + TILE_VECTOR <= depth; next += TILE_VECTOR)
      *(__global Floats*)(to + next) = floats_from(type, from + next * size);
    if (next == depth) continue;
    tile_ulongs rest = 0;
    TILE_ROLLED
    for (int lane = 0; next + lane < depth; ++lane)
      TILE_LANE(ulong, rest, lane) = tile_read_one(size, from + (next + lane) * size);
    *(__global Floats*)(to + next) =
        type == tile_type_f64 ? from_double_bits(rest)
                              : TILE_CONVERT(Float, tile_decode(type, TILE_CONVERT(uint, rest)));
  }
}

TILE_INLINE __global const Float* rows_of_a(const Work* work, Index row, Index k, int depth,
                                            bool is_new) {
  const Job job = work->job;
  __global Float* const strip =
      (__global Float*)(work->buffers[job->tiling.slots_buffer] + job->strips) +
      get_group_id(0) * panel_lines * strip_pitch;
  const Index first = first_row_read(job, row);
  // A whole vector of lines around the rows.
  const Index top =
      A_ALONG_K ? first : min(row / TILE_VECTOR * TILE_VECTOR, job->a.lines - TILE_VECTOR);
  if (is_new && job->a.type == TYPE_CODE(FLOAT_NAME))
    widen_rows(TYPE_CODE(FLOAT_NAME), strip, work, top, k, depth);
  if (is_new && job->a.type == tile_type_f16) widen_rows(tile_type_f16, strip, work, top, k, depth);
  if (is_new && job->a.type == tile_type_bf16)
    widen_rows(tile_type_bf16, strip, work, top, k, depth);
  return strip + (first - top);
}
#else
#define A_SIZE TILE_SIZE(TYPE_CODE(A_TYPE))
#define A_LAYOUT(job) \
  (A_ALONG_K ? tile_row_major(ROWS, 1, job->a.line_stride / A_SIZE) : tile_column_major(ROWS, 1, 0))
#define A_STEP(job) (A_ALONG_K ? 1 : job->a.k_stride / A_SIZE)

TILE_INLINE __global const ELEMENT(A_TYPE) *
    rows_of_a(const Work* work, Index row, Index k, int depth, bool is_new) {
  const Job job = work->job;
  const Index first = first_row_read(job, row);
  const Index offset = A_ALONG_K ? first * job->a.line_stride : line_offset(&job->a, first, A_SIZE);
  return (__global const ELEMENT(A_TYPE)*)(work->a + offset) + k * A_STEP(job);
}
#endif

/// Where a block's reading of B stands.
typedef struct {
  Buffer data;
  Index stride;
  Index strips[STRIPS];
  Floats scales[STRIPS];
  Floats zero_points[STRIPS];
} Columns;

// Unrolled by the preprocessor, since Intel's compiler ignores the pragma once any register spills.
#define FOR_STRIP(number, statement) \
  do {                               \
    const int strip = number;        \
    if (strip < STRIPS) statement;   \
  } while (0)
#define FOR_EACH_STRIP(statement) \
  do {                            \
    FOR_STRIP(0, statement);      \
    FOR_STRIP(1, statement);      \
    FOR_STRIP(2, statement);      \
    FOR_STRIP(3, statement);      \
    FOR_STRIP(4, statement);      \
    FOR_STRIP(5, statement);      \
    FOR_STRIP(6, statement);      \
    FOR_STRIP(7, statement);      \
  } while (0)

/// Adds the products of the k that is `ahead` of where B stands.
TILE_INLINE void add_to_strip(Chains* chains, const Left* left, const Columns* b, int strip,
                              int ahead) {
  const Buffer from = b->data + ahead / B_INTERLEAVE * b->stride + b->strips[strip];
  Floats x =
      B_INTERLEAVE == 1
          ? floats_from(TYPE_CODE(B_TYPE), from)
          : TILE_CONVERT(Float, tile_decode(TYPE_CODE(B_TYPE), tile_read_codes(4, from) >>
                                                                   ahead % B_INTERLEAVE * B_BITS));
  if (B_IS_SCALED) x = (x - b->zero_points[strip]) * b->scales[strip];
  Right right;
  *(Floats*)right.held = x;
  tile_mma(*left, right, chains[strip]);
}

TILE_INLINE void add_products(Chains* chains, __global const ELEMENT(A_TYPE) * a,
                              tile_layout a_layout, const Columns* b, int ahead) {
  Left left;
  tile_load_inside(left, a, a_layout);
  FOR_EACH_STRIP(add_to_strip(chains, &left, b, strip, ahead));
}

/// The scales or the zero points of one strip.
TILE_INLINE Floats sides_of(ArrayPointer array, const Work* work, Index column, Index k) {
  const Job job = work->job;
  // Padding has none, so it takes the last line's.
  const Index first = min(first_column_read(job, column), job->tiling.n - 1);
  return read_floats(matrix_of(array, work->buffers, &job->tiling.batch, work->corner.item), k,
                     first, count_from(first, job->tiling.n));
}

TILE_INLINE void clear(Chains* chains) {
  TILE_UNROLL
  for (int row = 0; row < ROWS; ++row) ((Floats*)chains->held)[row] = 0;
}

TILE_INLINE void convert_chains(Totals* totals, const Chains* chains) {
  TILE_UNROLL
  for (int row = 0; row < ROWS; ++row)
    ((Vector*)totals->held)[row] = TILE_CONVERT(TOTAL_SCALAR, ((const Floats*)chains->held)[row]);
}

/// The k from here to the next border of either operand's blocks.
TILE_INLINE Index rest_of_block(Job job, Index k) {
  k += job->k_origin;
  return min(job->groups[0] - k % job->groups[0], job->groups[1] - k % job->groups[1]);
}

#if SUMS_BLOCKS
TILE_INLINE void add_block(Totals* totals, Chains* block, const Float* a_scales, Floats b_scales) {
  TILE_UNROLL
  for (int row = 0; row < ROWS; ++row) {
    Floats* const total = (Floats*)totals->held + row;
    *total = fma(((Floats*)block->held)[row], a_scales[row] * b_scales, *total);
  }
  clear(block);
}

TILE_INLINE void add_blocks(const Work* work, Totals* totals, Chains* blocks, Index row,
                            Index column, Index k) {
  const Job job = work->job;
  const Matrix of_a =
      matrix_of(job->block_scales, work->buffers, &job->tiling.batch, work->corner.item);
  Floats a_scales[(ROWS + TILE_VECTOR - 1) / TILE_VECTOR];
  TILE_UNROLL
  for (int next = 0; next < ROWS; next += TILE_VECTOR) {
    const Index first = min(first_row_read(job, row) + next, job->tiling.m - 1);
    a_scales[next / TILE_VECTOR] =
        read_floats(of_a, k, first, min(count_from(first, job->tiling.m), ROWS));
  }
  FOR_EACH_STRIP(add_block(totals + strip, blocks + strip, (const Float*)a_scales,
                           sides_of(job->block_scales + 1, work, column + strip * TILE_WIDTH, k)));
}
#endif

/// `is_new` says that the team's last block had other rows.
TILE_INLINE void multiply_block(const Work* work, Totals* totals, Index row, Index column, Index k,
                                int depth, bool is_new) {
  const Job job = work->job;
  __global const ELEMENT(A_TYPE)* a = rows_of_a(work, row, k, depth, is_new);
  const tile_layout a_layout = A_LAYOUT(job);
  const Index a_step = A_STEP(job);
  Columns b;
  b.stride = job->b.k_stride;
  b.data = work->b + k / B_INTERLEAVE * b.stride;
  Chains chains[STRIPS];
  FOR_EACH_STRIP(b.strips[strip] =
                     line_offset(&job->b, first_column_read(job, column + strip * TILE_WIDTH),
                                 B_INTERLEAVE * B_BITS / 8));
  FOR_EACH_STRIP(clear(chains + strip));
  if (SUMS_BLOCKS) FOR_EACH_STRIP(convert_chains(totals + strip, chains + strip));
  for (int done = 0, period = 0; done < depth; done += period) {
    period = min(SUMS_BLOCKS   ? rest_of_block(job, k + done)
                 : B_IS_SCALED ? job->period
                               : depth,
                 (Index)(depth - done));
    if (B_IS_SCALED) {
      FOR_EACH_STRIP(b.scales[strip] =
                         sides_of(&job->b_scale, work, column + strip * TILE_WIDTH, k + done));
      FOR_EACH_STRIP(b.zero_points[strip] =
                         sides_of(&job->b_zero_point, work, column + strip * TILE_WIDTH, k + done));
    }
    int left = period;
    TILE_ROLLED
    for (; left >= UNROLLED_DEPTH; left -= UNROLLED_DEPTH) {
      TILE_UNROLL
      for (int ahead = 0; ahead < UNROLLED_DEPTH; ++ahead)
        add_products(chains, a + ahead * a_step, a_layout, &b, ahead);
      a += UNROLLED_DEPTH * a_step;
      b.data += UNROLLED_DEPTH / B_INTERLEAVE * b.stride;
    }
    TILE_ROLLED
    for (int ahead = 0; ahead < left; ++ahead)
      add_products(chains, a + ahead * a_step, a_layout, &b, ahead);
#if SUMS_BLOCKS
    // Only a B that is not interleaved has borders that leave some k over.
    a += left * a_step;
    b.data += left * b.stride;
    add_blocks(work, totals, chains, row, column, k + done);
#endif
  }
  if (!SUMS_BLOCKS) FOR_EACH_STRIP(convert_chains(totals + strip, chains + strip));
}
