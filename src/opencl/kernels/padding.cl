// Clearing the rows and columns that pad an output in NZ, ZN or panels.
#include "opencl/kernels/arrays.cl"

__kernel void padding(__global const PaddingJob* restrict job, BUFFER_PARAMETERS) {
  const Buffer buffers[] = BUFFER_LIST;
  for (Index task = get_global_id(0); task < items_in(&job->batch) * job->padded_rows;
       task += get_global_size(0)) {
    const Matrix c = matrix_of(&job->c, buffers, &job->batch, task / job->padded_rows);
    const Index row = task % job->padded_rows;
    for (Index column = row < job->rows ? job->columns : 0; column < job->padded_columns;
         column += TILE_VECTOR)
      write_bits(c, row, column, count_from(column, job->padded_columns), 0);
  }
}
