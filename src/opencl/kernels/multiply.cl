// The product's persistent kernel. A work-group is one of the schedule's workers, and each of its
// teams takes blocks of ROWS x COLUMNS of a tile. Nothing here waits, or uses local memory.
//
// The build options give ROWS, STRIPS, IS_EXACT, IS_CPU, and how the operands lie (see the main
// loops).
#include "opencl/kernels/arrays.cl"
#include "opencl/kernels/tiling.cl"

#define COLUMNS (STRIPS * TILE_WIDTH)
#define WITH_EXPANDED(macro, element, rows, columns) macro(element, rows, columns)
#define TYPE_CODE(name) TILE_JOIN(tile_type_, name)
#define ELEMENT(name) TILE_JOIN(tile_, name)
#define FLOAT_NAME TILE_JOIN(f, FLOAT_BITS)
#if IS_EXACT
#define TOTAL_NAME i32
#define TOTAL_SCALAR int
#else
#define TOTAL_NAME FLOAT_NAME
#define TOTAL_SCALAR Float
#endif
// A GPU would keep every row's address in registers, which the main loop needs.
#if IS_CPU
#define UNROLLED_ON_A_CPU TILE_UNROLL
#else
#define UNROLLED_ON_A_CPU TILE_ROLLED
#endif

/// One strip of a block: a vector wide.
typedef WITH_EXPANDED(TILE_SUMS, TOTAL_NAME, ROWS, TILE_WIDTH) Totals;
typedef WITH_EXPANDED(TILE_SUMS, TOTAL_NAME, 1, TILE_WIDTH) RowOfTotals;
/// What a work-item holds of one row of them.
typedef TILE_WIDE(TOTAL_SCALAR) Vector;
typedef __global const MultiplyJob* Job;

/// One tile's part of one span of K.
typedef struct {
  Job job;
  const Buffer* buffers;
  Corner corner;
  /// The matrices of its item.
  Buffer a;
  Buffer b;
  Buffer slot;
  bool is_direct;
} Work;

/// A block that would cross an operand's last line is moved back until it does not, so that the
/// main loops need no masks. Only its own part of the result is kept.
TILE_INLINE Index first_row_read(Job job, Index row) { return min(row, job->a.lines - ROWS); }
TILE_INLINE Index first_column_read(Job job, Index column) {
  return min(column, job->b.lines - TILE_WIDTH);
}

#if TILE_SUB_GROUP
#include "opencl/kernels/systolic_loop.cl"
#else
#include "opencl/kernels/vector_loop.cl"
#endif

/// With contiguous rows, and no steps but alpha and a row of bias. `row` and `column` are the
/// strip's own, and it was read `up` and `back` from there.
TILE_INLINE void store_directly(const Work* work, const Vector* totals, Index row, Index column,
                                int up, int back) {
  const Job job = work->job;
  __global const BatchShape* const batch = &job->tiling.batch;
  const int size = job->c.bits / 8;
  const Buffer first =
      matrix_of(&job->c, work->buffers, batch, work->corner.item).data + column * size;
  const tile_layout layout = tile_row_major(1, job->tiling.n - column, 0);
#if !IS_EXACT
  const Index own = column + back + tile_item() * TILE_VECTOR;
  const int count = count_from(own, job->tiling.n);
  const Floats bias =
      count == 0 ? 0
                 : read_floats(matrix_of(&job->bias, work->buffers, batch, work->corner.item), 0,
                               own, count);
#endif
  TILE_ROLLED
  for (int next = 0; next < ROWS; ++next) {
    if (up + next < 0 || row + up + next >= job->tiling.m) continue;
    const Buffer to = first + (row + up + next) * (job->c.rows.outer / 2);
    RowOfTotals one;
#if IS_EXACT
    *(Vector*)one.held = totals[next];
#else
    *(Vector*)one.held = totals[next] * number_of(&job->alpha) + bias;
#endif
#if !IS_EXACT && !IS_DOUBLE
    if (job->c.type == tile_type_f16) tile_store((__global tile_f16*)to, layout, 0, back, one);
    if (job->c.type == tile_type_bf16) tile_store((__global tile_bf16*)to, layout, 0, back, one);
#endif
    if (job->c.type == TYPE_CODE(TOTAL_NAME))
      tile_store((__global ELEMENT(TOTAL_NAME)*)to, layout, 0, back, one);
  }
}

/// Adds a strip's chains to those before them. `row` and `column` count from the tile's corner.
TILE_INLINE void deliver(const Work* work, Vector* totals, int row, int column, bool is_first,
                         bool is_last) {
  const Job job = work->job;
  const Index own_row = work->corner.row + row;
  const Index own_column = work->corner.column + column;
  const int up = first_row_read(job, own_row) - own_row;
  const int back = first_column_read(job, own_column) - own_column;
  // Until the last chain the strip lies in its slot as it was read, wherever that was.
  const Index pitch = job->tiling.tile_columns;
  __global TOTAL_SCALAR* const slot = (__global TOTAL_SCALAR*)work->slot + row * pitch + column;
  if (!is_first) {
    UNROLLED_ON_A_CPU
    for (int next = 0; next < ROWS; ++next)
      totals[next] += ((__global Vector*)(slot + next * pitch))[tile_item()];
  }
  if (is_last && work->is_direct) {
    store_directly(work, totals, own_row, own_column, up, back);
  } else if (!is_last || (up == 0 && back == 0)) {
    UNROLLED_ON_A_CPU
    for (int next = 0; next < ROWS; ++next)
      ((__global Vector*)(slot + next * pitch))[tile_item()] = totals[next];
  } else {
#if TILE_SUB_GROUP
    // Its work-items are about to write where their neighbours have just read.
    sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    TILE_ROLLED
    for (int next = 0; next < ROWS; ++next) {
      RowOfTotals one;
      *(Vector*)one.held = totals[next];
      tile_store(slot, tile_row_major(ROWS, TILE_WIDTH, pitch), up + next, back, one);
    }
  }
}

TILE_INLINE void multiply_part(const Work* work, Index begin, Index end) {
  const Job job = work->job;
  const int rows = min(job->tiling.tile_rows, job->tiling.m - work->corner.row);
  const int columns = min(job->tiling.tile_columns, job->tiling.n - work->corner.column);
  // A team has the same blocks of every tile, and so the same part of its worker's running slot.
  const int across = divide_up(job->tiling.tile_columns, COLUMNS);
  const int teams = get_local_size(0) / TILE_ITEMS;
  for (Index k = begin; k < end; k += job->chain_depth) {
    const int depth = min(job->chain_depth, end - k);
    Index staged_row = -1;
    for (int block = tile_team() % teams; block / across * ROWS < rows; block += teams) {
      const int row = block / across * ROWS;
      const int column = block % across * COLUMNS;
      if (column >= columns) continue;
      Totals totals[STRIPS];
      multiply_block(work, totals, work->corner.row + row, work->corner.column + column, k, depth,
                     row != staged_row);
      staged_row = row;
      TILE_ROLLED
      for (int strip = 0; strip < STRIPS; ++strip) {
        if (column + strip * TILE_WIDTH < columns)
          deliver(work, (Vector*)totals[strip].held, row, column + strip * TILE_WIDTH, k == begin,
                  k + depth == end);
      }
    }
  }
}

__kernel TILE_KERNEL_ATTRIBUTES void multiply(Job restrict job, BUFFER_PARAMETERS) {
  const Buffer buffers[] = BUFFER_LIST;
  __global const Tiling* const tiling = &job->tiling;
  __global const Index* const first_shares = (__global const Index*)(job + 1);
  __global const Share* const shares = (__global const Share*)(first_shares + job->workers + 1);
  const Index worker = get_group_id(0);
  const Index spans = divide_up(job->k, job->span_depth);
  // Neighbouring tiles run at the same time, and so find each other's operands in the cache.
  const Index whole_parts = divide_up(max(tiling->whole_tiles - worker, 0L), job->workers) * spans;
  const Index parts = whole_parts + first_shares[worker + 1] - first_shares[worker];
  for (Index part = 0; part < parts; ++part) {
    const bool is_direct = part < whole_parts && tiling->spans == 0;
    Share share;
    if (part < whole_parts) {
      share.tile = worker + part / spans * job->workers;
      share.begin = part % spans * job->span_depth;
      share.end = min(share.begin + job->span_depth, job->k);
      share.slot = is_direct ? worker : share.tile * spans + part % spans;
    } else {
      share = shares[first_shares[worker] + part - whole_parts];
    }
    const Corner corner = corner_of(tiling, share.tile);
    const Work work = {job,
                       buffers,
                       corner,
                       buffers[job->a.buffer] + job->a.offset +
                           batch_offset(&tiling->batch, job->a.batch, corner.item),
                       buffers[job->b.buffer] + job->b.offset +
                           batch_offset(&tiling->batch, job->b.batch, corner.item),
                       slot_at(tiling, buffers, share.slot, sizeof(TOTAL_SCALAR)),
                       is_direct};
    multiply_part(&work, share.begin, share.end);
  }
}
