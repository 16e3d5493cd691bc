// The kernel that copies an operand into panels: it decodes, scales, turns and pads it, and takes
// the sums of its lines.
#include "opencl/kernels/arrays.cl"

/// The bytes from a row to the next if all the rows of a square are aligned runs, and else zero.
TILE_INLINE Index even_pitch(Matrix matrix, Buffer first_run) {
  const Index pitch = matrix.array->rows.outer / 2;
  return first_run != 0 && matrix.array->rows.shift == 0 &&
                 (pitch & (matrix.array->bits / 8 - 1)) == 0
             ? pitch
             : 0;
}

TILE_INLINE void read_square_of(int type, Floats* square, Buffer first, Index pitch) {
  TILE_UNROLL
  for (int row = 0; row < TILE_VECTOR; ++row)
    square[row] = TILE_CONVERT(
        Float, tile_decode(type, tile_read_codes(TILE_SIZE(type), first + row * pitch)));
}

/// The commonest case, with the type chosen once for all the rows. False if it does not apply.
TILE_INLINE bool read_plain_square(Floats* square, Matrix codes, Index top, Index column) {
  const Buffer first = run_in(codes, top, column, TILE_VECTOR);
  const Index pitch = even_pitch(codes, first);
  const int type = codes.array->type;
  if (pitch == 0 || type < tile_type_f32 || type > tile_type_bf16) return false;
  if (type == tile_type_f32) read_square_of(tile_type_f32, square, first, pitch);
  if (type == tile_type_f16) read_square_of(tile_type_f16, square, first, pitch);
  if (type == tile_type_bf16) read_square_of(tile_type_bf16, square, first, pitch);
  return true;
}

TILE_INLINE Floats values_at(__global const CopyJob* job, Matrix codes, Matrix zero_point,
                             Matrix scale, Index row, Index column) {
  const int count = row < job->rows ? count_from(column, job->columns) : 0;
  if (count == 0) return 0;
  Floats x = read_floats(codes, row, column, count);
  if (job->rounds_to_tf32)
    x = TILE_CONVERT(Float,
                     TILE_AS(float, tile_encode(tile_type_tf32, TILE_CONVERT(float, x), false)));
  if (zero_point.array->is_given) x -= read_floats(zero_point, row, column, count);
  if (scale.array->is_given) x *= read_floats(scale, row, column, count);
  for (int lane = count; lane < TILE_VECTOR; ++lane) TILE_LANE(Float, x, lane) = 0;
  return x;
}

TILE_INLINE void write_square(const Floats* square, Matrix target, Index top, Index column) {
  const Buffer first = run_in(target, top, column, TILE_VECTOR);
  const Index pitch = even_pitch(target, first);
  if (pitch != 0 && target.array->bits == FLOAT_BITS) {
    TILE_UNROLL
    for (int row = 0; row < TILE_VECTOR; ++row)
      *(__global Floats*)(first + row * pitch) = square[row];
    return;
  }
  TILE_ROLLED
  for (int row = 0; row < TILE_VECTOR; ++row)
    write_from(square + row, target, top + row, column, TILE_VECTOR, false);
}

/// Each of the square's rows holds one k of some lines, or some k of one line.
TILE_INLINE Floats sums_of_lines(Floats* square, bool lines_are_rows) {
  if (lines_are_rows) tile_transpose(square);
  Floats sums = 0;
  for (int row = 0; row < TILE_VECTOR; ++row) sums += square[row];
  return sums;
}

/// A task that takes sums is one vector of lines, and so short that f32 holds its sums exactly.
__kernel void copy(__global const CopyJob* restrict job, BUFFER_PARAMETERS) {
  const Buffer buffers[] = BUFFER_LIST;
  const Index down = divide_up(job->padded_rows, job->task_rows);
  const Index across = divide_up(job->padded_columns, job->task_columns);
  for (Index task = get_global_id(0); task < items_in(&job->batch) * down * across;
       task += get_global_size(0)) {
    const Index item = task / across / down;
    const Index top = task / across % down * job->task_rows;
    const Index left = task % across * job->task_columns;
    const Matrix codes = matrix_of(&job->codes, buffers, &job->batch, item);
    const Matrix zero_point = matrix_of(&job->zero_point, buffers, &job->batch, item);
    const Matrix scale = matrix_of(&job->scale, buffers, &job->batch, item);
    const Matrix target = matrix_of(&job->target, buffers, &job->batch, item);
    const bool is_plain = !job->zero_point.is_given && !job->scale.is_given && !job->rounds_to_tf32;
    Floats sums = 0;
    for (Index row = top; row < min(top + job->task_rows, job->padded_rows); row += TILE_VECTOR) {
      for (Index column = left; column < min(left + job->task_columns, job->padded_columns);
           column += TILE_VECTOR) {
        Floats square[TILE_VECTOR];
        const bool is_inside =
            row + TILE_VECTOR <= job->rows && column + TILE_VECTOR <= job->columns;
        if (!is_plain || !is_inside || !read_plain_square(square, codes, row, column)) {
          TILE_ROLLED
          for (int next = 0; next < TILE_VECTOR; ++next)
            square[next] = values_at(job, codes, zero_point, scale, row + next, column);
        }
        if (job->transposes) tile_transpose(square);
        if (job->target.is_given)
          write_square(square, target, job->transposes ? column : row,
                       job->transposes ? row : column);
        if (job->line_sums.is_given)
          sums += sums_of_lines(square, job->lines_are_rows != job->transposes);
      }
    }
    if (!job->line_sums.is_given) continue;
    __global int* const totals =
        (__global int*)matrix_of(&job->line_sums, buffers, &job->batch, item).data;
    const Index line = job->lines_are_rows ? top : left;
    for (int lane = 0; lane < count_from(line, job->lines_are_rows ? job->rows : job->columns);
         ++lane)
      atomic_add(totals + line + lane, (int)TILE_LANE(Float, sums, lane));
  }
}
