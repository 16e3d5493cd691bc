// The product's persistent kernel. A work-group is one of the schedule's workers, and each of its
// teams takes blocks of ROWS x COLUMNS of a tile. Nothing here waits, or uses local memory.
//
// The build options give ROWS, STRIPS, IS_EXACT, IS_CPU, and how the operands lie (see the main
// loops).
#include "opencl/kernels/arrays.cl"
#include "opencl/kernels/tiling.cl"

#define COLUMNS (STRIPS * TILE_WIDTH)
#define WITH_EXPANDED(macro, ...) macro(__VA_ARGS__)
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
// A CPU indexes its stack for free, and a GPU cannot index its registers at all.
#if IS_CPU
#define ROLLED_ON_A_CPU TILE_ROLLED
#else
#define ROLLED_ON_A_CPU TILE_UNROLL
#endif

/// One strip of a block: a vector wide.
typedef WITH_EXPANDED(TILE_SUMS, TOTAL_NAME, ROWS, TILE_WIDTH) Totals;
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

/// With contiguous rows, and no steps but alpha and a row of bias.
TILE_INLINE void store_directly(const Work* work, Totals* totals, Index row, Index column, int up,
                                int back) {
  const Job job = work->job;
  const Matrix c = matrix_of(&job->c, work->buffers, &job->tiling.batch, work->corner.item);
  const int size = job->c.bits / 8;
  const Buffer first = c.data + row * (job->c.rows.outer / 2) + column * size;
  const tile_layout layout =
      tile_row_major(job->tiling.m - row, job->tiling.n - column, job->c.rows.outer / (2 * size));
#if !IS_EXACT
  const Index own = column + back + tile_item() * TILE_VECTOR;
  const int count = count_from(own, job->tiling.n);
  const Floats bias =
      count == 0
          ? 0
          : read_floats(matrix_of(&job->bias, work->buffers, &job->tiling.batch, work->corner.item),
                        0, own, count);
  const Float alpha = number_of(&job->alpha);
  TILE_UNROLL
  for (int next = 0; next < ROWS; ++next)
    ((Floats*)totals->held)[next] = ((Floats*)totals->held)[next] * alpha + bias;
#endif
#if !IS_EXACT && !IS_DOUBLE
  if (job->c.type == tile_type_f16)
    tile_store((__global tile_f16*)first, layout, up, back, *totals);
  if (job->c.type == tile_type_bf16)
    tile_store((__global tile_bf16*)first, layout, up, back, *totals);
#endif
  if (job->c.type == TYPE_CODE(TOTAL_NAME))
    tile_store((__global ELEMENT(TOTAL_NAME)*)first, layout, up, back, *totals);
}

/// Adds a strip's chains to those before them. `row` and `column` count from the tile's corner.
TILE_INLINE void deliver(const Work* work, Totals* totals, int row, int column, bool is_first,
                         bool is_last) {
  const Job job = work->job;
  const Index own_row = work->corner.row + row;
  const Index own_column = work->corner.column + column;
  const int up = first_row_read(job, own_row) - own_row;
  const int back = first_column_read(job, own_column) - own_column;
  const Index pitch = job->tiling.tile_columns;
  __global ELEMENT(TOTAL_NAME)* const slot =
      (__global ELEMENT(TOTAL_NAME)*)work -> slot + row * pitch + column;
  const tile_layout layout = tile_row_major(ROWS, TILE_WIDTH, pitch);
  if (!is_first) {
    Totals earlier;
    if (up == 0 && back == 0) {
      tile_load_inside(earlier, slot, layout);
    } else {
      tile_load(earlier, slot, layout, up, back);
    }
    typedef TILE_WIDE(TOTAL_SCALAR) Vector;
    TILE_UNROLL
    for (int next = 0; next < ROWS; ++next)
      ((Vector*)totals->held)[next] += ((Vector*)earlier.held)[next];
  }
  if (is_last && work->is_direct) {
    store_directly(work, totals, own_row, own_column, up, back);
  } else if (up == 0 && back == 0) {
    tile_store(slot, layout, 0, 0, *totals);
  } else {
    tile_store(slot, layout, up, back, *totals);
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
      ROLLED_ON_A_CPU
      for (int strip = 0; strip < STRIPS; ++strip) {
        if (column + strip * TILE_WIDTH < columns)
          deliver(work, totals + strip, row, column + strip * TILE_WIDTH, k == begin,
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
