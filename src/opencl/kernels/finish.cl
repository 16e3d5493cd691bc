// Stream-K's fix-up and the general epilogue: a kernel of its own, which adds each tile's slots in
// order of K. The queue orders it after the product, so no work-group ever waits for another.
#include "opencl/kernels/arrays.cl"
#include "opencl/kernels/post_ops.cl"
#include "opencl/kernels/tiling.cl"

/// Some neighbours in a row of C.
typedef struct {
  __global const FinishJob* job;
  const Buffer* buffers;
  Index item;
  Index row;
  Index column;
  int count;
} Place;

TILE_INLINE Matrix matrix_at(Place at, ArrayPointer array) {
  return matrix_of(array, at.buffers, &at.job->tiling.batch, at.item);
}

TILE_INLINE Floats floats_at(Place at, ArrayPointer array) {
  return read_floats(matrix_at(at, array), at.row, at.column, at.count);
}

TILE_INLINE tile_longs wholes_at(Place at, ArrayPointer array) {
  return read_wholes(matrix_at(at, array), at.row, at.column, at.count);
}

TILE_INLINE void finish_floats(Place at, Floats x) {
  __global const FinishJob* const job = at.job;
  const Floats a_factor = floats_at(at, job->scales) * floats_at(at, job->global_scales);
  const Floats b_factor = floats_at(at, job->scales + 1) * floats_at(at, job->global_scales + 1);
  x *= number_of(&job->alpha) * (a_factor * b_factor);
  if (job->bias.is_given && !job->bias_joins_sum) x += floats_at(at, &job->bias);
  if (job->beta.is_given) x = fma((Floats)number_of(&job->beta), floats_at(at, &job->c), x);
  for (__global const FinishStep* step = job->steps; step < job->steps + job->step_count; ++step)
    x = apply_post_op(step->op, x, floats_at(at, &step->y), floats_at(at, &step->a),
                      number_of(&step->b));
  if (job->out_scale.is_given) x /= floats_at(at, &job->out_scale);
  if (job->out_zero_point.is_given) x += floats_at(at, &job->out_zero_point);
  write_floats(matrix_at(at, &job->c), at.row, at.column, at.count, x, job->saturates);
}

TILE_INLINE void finish_wholes(Place at, tile_longs x) {
  __global const FinishJob* const job = at.job;
  if (job->old_c_joins_sum) x += wholes_at(at, &job->c);
  x += wholes_at(at, &job->out_zero_point);
  const int type = job->c.type;
  const Matrix c = matrix_at(at, &job->c);
  if (type == tile_type_i32) {
    write_bits(c, at.row, at.column, at.count,
               TILE_AS(ulong, clamp(x, (tile_longs)INT_MIN, (tile_longs)INT_MAX)));
    return;
  }
#ifdef cl_khr_fp64
  if (type == tile_type_f64) {
    write_bits(c, at.row, at.column, at.count, TILE_AS(ulong, TILE_CONVERT(double, x)));
    return;
  }
#endif
  tile_floats single = TILE_CONVERT(float, x);
  if (type != tile_type_f32)
    single = rounded_to_odd(single, TILE_CONVERT(int, clamp(x - TILE_CONVERT(long, single),
                                                            (tile_longs)-1, (tile_longs)1)));
  write_floats(c, at.row, at.column, at.count, TILE_CONVERT(Float, single), job->saturates);
}

/// The sum of (a - za)(b - zb) less the sum of a b.
TILE_INLINE tile_longs compensation(Place at) {
  __global const FinishJob* const job = at.job;
  if (!job->zero_points[0].is_given && !job->zero_points[1].is_given) return 0;
  const tile_longs a_zero = wholes_at(at, job->zero_points);
  const tile_longs b_zero = wholes_at(at, job->zero_points + 1);
  return job->k * a_zero * b_zero - a_zero * wholes_at(at, job->line_sums + 1) -
         b_zero * wholes_at(at, job->line_sums);
}

TILE_INLINE void finish_run(Place at, Buffer first, Index slots, Index slot_bytes) {
  __global const FinishJob* const job = at.job;
  const Matrix carry = matrix_at(at, &job->carry);
  Floats x = 0;
  if (job->is_exact) {
    tile_longs sum = compensation(at);
    if (job->continues) sum += TILE_AS(long, read_bits(carry, at.row, at.column, at.count));
    for (Index slot = 0; slot < slots; ++slot)
      sum += TILE_CONVERT(long, TILE_AS(int, tile_read_codes(4, first + slot * slot_bytes)));
    if (job->is_continued) {
      write_bits(carry, at.row, at.column, at.count, TILE_AS(ulong, sum));
      return;
    }
    if (job->bias_joins_sum) sum += wholes_at(at, &job->bias);
    if (job->stays_exact) {
      finish_wholes(at, sum);
      return;
    }
    x = TILE_CONVERT(Float, sum);
  } else {
    if (job->continues) x = read_floats(carry, at.row, at.column, at.count);
    for (Index slot = 0; slot < slots; ++slot)
      x += *(__global const Floats*)(first + slot * slot_bytes);
    if (job->is_continued) {
      write_floats(carry, at.row, at.column, at.count, x, false);
      return;
    }
  }
  finish_floats(at, x);
}

__kernel void finish(__global const FinishJob* restrict job, BUFFER_PARAMETERS) {
  const Buffer buffers[] = BUFFER_LIST;
  __global const Tiling* const tiling = &job->tiling;
  __global const Index* const shared_slots = (__global const Index*)(job->steps + job->step_count);
  const int size = job->is_exact ? sizeof(int) : sizeof(Float);
  const Index across = divide_up(tiling->tile_columns, job->task_columns);
  for (Index task = get_global_id(0); task < job->tiles * tiling->tile_rows * across;
       task += get_global_size(0)) {
    const Index number = job->first_tile + task / across / tiling->tile_rows;
    const Index row = task / across % tiling->tile_rows;
    const Index left = task % across * job->task_columns;
    const Corner corner = corner_of(tiling, number);
    if (corner.row + row >= tiling->m) continue;
    const Index shared = number - tiling->whole_tiles;
    const Index first = shared < 0 ? number * tiling->spans : shared_slots[shared];
    const Index slots = shared < 0 ? tiling->spans : shared_slots[shared + 1] - first;
    const Index end = min(tiling->tile_columns, tiling->n - corner.column);
    for (Index column = left; column < min(left + job->task_columns, end); column += TILE_VECTOR) {
      const Place at = {job,
                        buffers,
                        corner.item,
                        corner.row + row,
                        corner.column + column,
                        count_from(column, end)};
      finish_run(
          at, slot_at(tiling, buffers, first, size) + (row * tiling->tile_columns + column) * size,
          slots, tiling->tile_rows * tiling->tile_columns * size);
    }
  }
}
