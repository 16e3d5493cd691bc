// Reading and writing any tensor, a vector of neighbours in a row at a time. The build options give
// FLOAT_BITS, of the type in which values are computed, and BUFFER_COUNT.
#pragma OPENCL FP_CONTRACT OFF
#include "opencl/kernels/jobs.h"
#include "tilemul/tile.cl"

#define IS_DOUBLE (FLOAT_BITS == 64)
#if IS_DOUBLE
#define Float double
#else
#define Float float
#endif
typedef TILE_WIDE(Float) Floats;

#define EIGHT(each, n) \
  each(n##0), each(n##1), each(n##2), each(n##3), each(n##4), each(n##5), each(n##6), each(n##7)
#if BUFFER_COUNT == 8
#define EACH_BUFFER(each) EIGHT(each, 0)
#else
#define EACH_BUFFER(each) \
  EIGHT(each, 0), EIGHT(each, 1), EIGHT(each, 2), EIGHT(each, 3), EIGHT(each, 4), EIGHT(each, 5)
#endif
#define BUFFER_NAME(number) buffer_##number
#define BUFFER_PARAMETER(number) __global uchar* buffer_##number

/// Every kernel takes its job, and then the buffers that the job's arrays count.
#define BUFFER_PARAMETERS EACH_BUFFER(BUFFER_PARAMETER)
#define BUFFER_LIST {EACH_BUFFER(BUFFER_NAME)}
typedef __global uchar* Buffer;
typedef __global const Array* ArrayPointer;

TILE_INLINE Index divide_up(Index value, Index divisor) { return (value + divisor - 1) / divisor; }

TILE_INLINE Index items_in(__global const BatchShape* batch) {
  Index items = 1;
  for (int axis = 0; axis < batch->rank; ++axis) items *= batch->sizes[axis];
  return items;
}

TILE_INLINE Index batch_offset(__global const BatchShape* batch, __global const Index* strides,
                               Index item) {
  Index offset = 0;
  for (int axis = 0; item != 0; ++axis) {
    const Index outer = axis + 1 == batch->rank ? 0 : item / batch->sizes[axis];
    offset += (item - outer * batch->sizes[axis]) * strides[axis];
    item = outer;
  }
  return offset;
}

TILE_INLINE Index nibbles_along(__global const Walk* walk, Index position) {
  if (walk->block != 1) position = (walk->origin + position) / walk->block;
  return (position >> walk->shift) * walk->outer +
         ((int)position & ((1 << walk->shift) - 1)) * walk->inner;
}

/// One matrix of an array.
typedef struct {
  ArrayPointer array;
  Buffer data;
} Matrix;

TILE_INLINE Matrix matrix_of(ArrayPointer array, const Buffer* buffers,
                             __global const BatchShape* batch, Index item) {
  if (array->buffer < 0) return (Matrix){array, 0};
  return (Matrix){array,
                  buffers[array->buffer] + array->offset + batch_offset(batch, array->batch, item)};
}

/// The address of a whole vector of aligned neighbours, or null if they do not lie like that.
TILE_INLINE Buffer run_in(Matrix matrix, Index row, Index column, int count) {
  __global const Walk* const walk = &matrix.array->columns;
  const int size = matrix.array->bits / 8;
  const int group = 1 << walk->shift;
  const bool are_neighbours =
      walk->shift == 0
          ? walk->outer == 2 * size
          : walk->inner == 2 * size && ((int)column & (group - 1)) + TILE_VECTOR <= group;
  if (count < TILE_VECTOR || size == 0 || walk->block != 1 || !are_neighbours) return 0;
  const Buffer first =
      matrix.data + ((nibbles_along(&matrix.array->rows, row) + nibbles_along(walk, column)) >> 1);
  return ((size_t)first & (size - 1)) == 0 ? first : 0;
}

TILE_INLINE ulong element_bits(Buffer data, Index nibble, int bits) {
  const Buffer from = data + (nibble >> 1);
  if (bits == 4) return *from >> (nibble & 1) * 4;
  if (((size_t)from & (bits / 8 - 1)) == 0) return tile_read_one(bits / 8, from);
  ulong code = 0;
  for (int byte = bits / 8 - 1; byte >= 0; --byte) code = code << 8 | from[byte];
  return code;
}

/// Lanes from `count` on repeat the first.
TILE_OUT_OF_LINE void gather_bits(tile_ulongs* bits, Matrix matrix, Index row, Index column,
                                  int count) {
  __global const Walk* const walk = &matrix.array->columns;
  const Index first = nibbles_along(&matrix.array->rows, row);
  const int size = matrix.array->bits;
  *bits = element_bits(matrix.data, first + nibbles_along(walk, column), size);
  if (walk->outer == 0 && walk->inner == 0) return;
  TILE_ROLLED
  for (int lane = 1; lane < count; ++lane)
    TILE_LANE(ulong, *bits, lane) =
        element_bits(matrix.data, first + nibbles_along(walk, column + lane), size);
}

TILE_OUT_OF_LINE void scatter_bits(const tile_ulongs* bits, Matrix matrix, Index row, Index column,
                                   int count) {
  const Index first = nibbles_along(&matrix.array->rows, row);
  const int size = matrix.array->bits / 8;
  TILE_ROLLED
  for (int lane = 0; lane < count; ++lane) {
    const Buffer to =
        matrix.data + ((first + nibbles_along(&matrix.array->columns, column + lane)) >> 1);
    const ulong code = TILE_LANE(ulong, *bits, lane);
    if (((size_t)to & (size - 1)) == 0) {
      tile_write_one(size, to, code);
    } else {
      for (int byte = 0; byte < size; ++byte) to[byte] = code >> 8 * byte;
    }
  }
}

TILE_INLINE tile_ulongs read_bits(Matrix matrix, Index row, Index column, int count) {
  const Buffer run = run_in(matrix, row, column, count);
  if (run != 0) return tile_read_run(matrix.array->bits / 8, run);
  tile_ulongs bits;
  gather_bits(&bits, matrix, row, column, count);
  return bits;
}

TILE_INLINE void write_bits(Matrix matrix, Index row, Index column, int count, tile_ulongs bits) {
  const Buffer run = run_in(matrix, row, column, count);
  if (run != 0) {
    tile_write_run(matrix.array->bits / 8, run, bits);
  } else {
    const tile_ulongs copy = bits;
    scatter_bits(&copy, matrix, row, column, count);
  }
}

TILE_INLINE Floats from_double_bits(tile_ulongs bits) {
#ifdef cl_khr_fp64
  return TILE_CONVERT(Float, TILE_AS(double, bits));
#else
  const tile_ints exponent = TILE_CONVERT(int, bits >> 52 & 0x7FFUL);
  const tile_ulongs fraction = bits & 0xFFFFFFFFFFFFFUL;
  const Floats size = ldexp(TILE_CONVERT(float, fraction | 1UL << 52), exponent - 1075);
  const tile_ints is_nan =
      exponent == 0x7FF && TILE_CONVERT(int, min(fraction, (tile_ulongs)1)) != 0;
  return copysign(is_nan ? NAN : size, TILE_AS(float, TILE_CONVERT(uint, bits >> 32)));
#endif
}

TILE_INLINE Float number_of(ArrayPointer array) {
#if IS_DOUBLE
  return as_double(array->double_bits);
#else
  return array->single;
#endif
}

// A pointer carries the result, since compilers disagree on how a wide vector is returned.
TILE_OUT_OF_LINE void read_into(Floats* values, Matrix matrix, Index row, Index column, int count) {
  const int type = matrix.array->type;
  const tile_ulongs bits = read_bits(matrix, row, column, count);
  const tile_uints codes = TILE_CONVERT(uint, bits);
  if (type == tile_type_f64) {
    *values = from_double_bits(bits);
  } else if (type == tile_type_i32) {
    *values = TILE_CONVERT(Float, TILE_AS(int, codes));
  } else {
    *values = TILE_CONVERT(Float, tile_decode(type, codes));
  }
}

TILE_INLINE Floats read_floats(Matrix matrix, Index row, Index column, int count) {
  if (matrix.array->buffer < 0) return number_of(matrix.array);
  Floats values;
  read_into(&values, matrix, row, column, count);
  return values;
}

/// For an array of integers.
TILE_INLINE tile_longs read_wholes(Matrix matrix, Index row, Index column, int count) {
  if (matrix.array->buffer < 0) return matrix.array->whole;
  const tile_uints codes = TILE_CONVERT(uint, read_bits(matrix, row, column, count));
  return TILE_CONVERT(long, tile_decode_integer(matrix.array->type, codes));
}

/// From the nearest f32 and the sign of what it lacks, the neighbour whose last bit is set.
/// Rounding that again to a narrower type is as good as rounding once.
TILE_INLINE tile_floats rounded_to_odd(tile_floats nearest, tile_ints lack) {
  const tile_ints bits = TILE_AS(int, nearest);
  return TILE_AS(float, lack == 0 ? bits : ((lack ^ bits) < 0 ? bits - 1 : bits) | 1);
}

TILE_INLINE tile_ulongs bits_of_floats(int type, Floats x, bool saturates) {
#if IS_DOUBLE
  if (type == tile_type_f64) return TILE_AS(ulong, x);
  if (type == tile_type_i32) {
    const Floats whole = rint(x == x ? clamp(x, -0x1p31, 0x1p31 - 1) : 0.0);
    return TILE_AS(ulong, TILE_CONVERT(long, whole));
  }
  tile_floats single = TILE_CONVERT(float, x);
  const Floats back = TILE_CONVERT(double, single);
  if (type != tile_type_f32)
    single = rounded_to_odd(single, TILE_CONVERT(int, x > back   ? 1.0
                                                      : x < back ? -1.0
                                                                 : (Floats)0));
#else
#ifdef cl_khr_fp64
  if (type == tile_type_f64) return TILE_AS(ulong, TILE_CONVERT(double, x));
#endif
  const tile_floats single = x;
#endif
  return TILE_CONVERT(ulong, tile_encode(type, single, saturates));
}

TILE_OUT_OF_LINE void write_from(const Floats* values, Matrix matrix, Index row, Index column,
                                 int count, bool saturates) {
  write_bits(matrix, row, column, count, bits_of_floats(matrix.array->type, *values, saturates));
}

TILE_INLINE void write_floats(Matrix matrix, Index row, Index column, int count, Floats values,
                              bool saturates) {
  write_from(&values, matrix, row, column, count, saturates);
}

/// How many lanes from `first` lie before `end`.
TILE_INLINE int count_from(Index first, Index end) {
  return clamp(end - first, 0L, (Index)TILE_VECTOR);
}
