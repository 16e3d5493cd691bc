// The first step of `precision` int8.
#include "opencl/kernels/arrays.cl"

__kernel void quantize(__global const QuantizeJob* restrict job, BUFFER_PARAMETERS) {
  const Buffer buffers[] = BUFFER_LIST;
  const Index groups = divide_up(job->depth, job->group);
  for (Index task = get_global_id(0); task < items_in(&job->batch) * job->rows * groups;
       task += get_global_size(0)) {
    const Index item = task / groups / job->rows;
    const Index row = task / groups % job->rows;
    const Index begin = task % groups * job->group;
    const Index end = begin + min(job->group, job->depth - begin);
    const Matrix floats = matrix_of(&job->floats, buffers, &job->batch, item);
    const Matrix codes = matrix_of(&job->codes, buffers, &job->batch, item);

    // As integers, magnitudes keep their order, and a NaN is the largest. Spare lanes repeat the
    // first.
    tile_uints sizes = 0;
    for (Index k = begin; k < end; k += TILE_VECTOR)
      sizes = max(sizes, TILE_AS(uint, fabs(read_floats(floats, row, k, count_from(k, end)))));
    uint largest = 0;
    for (int lane = 0; lane < TILE_VECTOR; ++lane)
      largest = max(largest, TILE_LANE(uint, sizes, lane));
    // The scale of the largest f32 would round up, and 127 times it is infinite.
    if (largest == as_uint(FLT_MAX)) --largest;
    const float scale = largest == 0 ? 1 : as_float(largest) / 127;

    write_floats(matrix_of(&job->scales, buffers, &job->batch, item), row, begin, 1, scale, false);
    for (Index k = begin; k < end; k += TILE_VECTOR) {
      const int count = count_from(k, end);
      write_floats(codes, row, k, count, read_floats(floats, row, k, count) / scale, true);
    }
  }
}
