// What the kernels are given. It is compiled both as C++ and as OpenCL C, so it keeps to members
// that the two lay out alike. Both operands are seen as lines along K: A's rows, and B's columns.
#ifndef TILEMUL_OPENCL_KERNELS_JOBS_H
#define TILEMUL_OPENCL_KERNELS_JOBS_H

#ifdef __OPENCL_VERSION__
typedef long Index;
#else
#include "base/arithmetic.hpp"
namespace tilemul::opencl {
#endif
// NOLINTBEGIN(modernize-use-using, performance-enum-size)

enum {
  most_batch_axes = 10,
  most_steps = 32,
  /// The lines of a packed panel.
  panel_lines = 16,
  /// The k of a chunk, and the least for which a scale may hold in an operand that is read in
  /// place.
  most_chain_depth = 256,
  least_period = 8,
  /// The elements from one row to the next in a worker's copy of some rows of A.
  strip_pitch = most_chain_depth + 16,
};

/// Sizes, innermost first.
typedef struct BatchShape {
  Index rank;
  Index sizes[most_batch_axes];
} BatchShape;

/// Position p has element e = (origin + p) / block. Elements lie `inner` apart in groups of 2 to
/// the `shift`, and the groups `outer` apart. Offsets count nibbles.
typedef struct Walk {
  Index origin;
  Index block;
  Index outer;
  int inner;
  int shift;
} Walk;

/// A batch of matrices in one of the kernel's buffers or, if `buffer` is negative, one number.
typedef struct Array {
  /// In bytes, as are the batch's strides.
  Index offset;
  Index batch[most_batch_axes];
  Walk rows;
  Walk columns;
  Index double_bits;
  float single;
  int whole;
  int buffer;
  int type;
  int bits;
  /// If not, the number is the one that would change nothing.
  int is_given;
} Array;

/// Writes (code - zero_point) * scale, with zeros around it. All the arrays but the target are
/// turned so that the codes run along their rows.
typedef struct CopyJob {
  BatchShape batch;
  Index rows;
  Index columns;
  Index padded_rows;
  Index padded_columns;
  /// The part of one work-item.
  Index task_rows;
  Index task_columns;
  Array codes;
  Array zero_point;
  Array scale;
  Array target;
  /// If given, each line's codes are added to its i32.
  Array line_sums;
  int transposes;
  int lines_are_rows;
  int rounds_to_tf32;
  int unused;
} CopyJob;

/// Quantizes floats to i8 codes, with an f32 scale for each group of a row.
typedef struct QuantizeJob {
  BatchShape batch;
  Index rows;
  Index depth;
  Index group;
  Array floats;
  Array codes;
  Array scales;
} QuantizeJob;

/// Clears what pads an output that lies in blocks.
typedef struct PaddingJob {
  BatchShape batch;
  Index rows;
  Index columns;
  Index padded_rows;
  Index padded_columns;
  Array c;
} PaddingJob;

/// A `TileGrid` of equal tiles, and the slots of the workspace that hold their sums.
typedef struct Tiling {
  BatchShape batch;
  Index m;
  Index n;
  Index tile_rows;
  Index tile_columns;
  Index band;
  Index whole_tiles;
  /// The slots of each whole tile, one for each span of K; none if it is stored directly.
  Index spans;
  /// A slot is one tile, row-major. The first lies this many bytes into the buffer.
  Index slots;
  Index slots_buffer;
} Tiling;

/// An operand as the product's kernel reads it. Sizes are in bytes.
typedef struct Source {
  Index offset;
  Index batch[most_batch_axes];
  /// How many lines may be read, padding included.
  Index lines;
  /// From a panel to the next, or from a line to the next if it has no panels.
  Index line_stride;
  /// From one interleaved group of k to the next.
  Index k_stride;
  int buffer;
  int type;
} Source;

/// Part of one span of a shared tile.
typedef struct Share {
  Index tile;
  Index begin;
  Index end;
  Index slot;
} Share;

/// It is followed by `workers` + 1 indices into a list of `Share`, and then by that list.
typedef struct MultiplyJob {
  Tiling tiling;
  Index k;
  Index workers;
  Index span_depth;
  Index chain_depth;
  /// No scale or zero point of B changes within this many k.
  Index period;
  /// The byte at which the workers' copies of A's rows start.
  Index strips;
  Source a;
  Source b;
  /// Over K and N.
  Array b_scale;
  Array b_zero_point;
  /// For integers in scaled blocks: A's scales over K and M, and B's over K and N. Each operand's
  /// blocks are `groups` deep, and count from `k_origin` before the first k.
  Array block_scales[2];
  Index groups[2];
  Index k_origin;
  /// For a direct store.
  Array alpha;
  Array bias;
  Array c;
} MultiplyJob;

typedef struct FinishStep {
  int op;
  int unused;
  /// The arguments of `PostOpMath::apply`.
  Array y;
  Array a;
  Array b;
} FinishStep;

/// Adds up tiles' slots and applies the epilogue. All the arrays lie over C. It is followed by the
/// first slot of each shared tile, and the end of the last one's.
typedef struct FinishJob {
  Tiling tiling;
  Index first_tile;
  Index tiles;
  Index k;
  /// The columns of one work-item.
  Index task_columns;
  /// Where K is cut into blocks: the total of the earlier ones, and whether more will follow.
  Array carry;
  int continues;
  int is_continued;
  int is_exact;
  int saturates;
  int stays_exact;
  int bias_joins_sum;
  int old_c_joins_sum;
  int step_count;
  Array c;
  Array alpha;
  Array beta;
  Array bias;
  /// A's, then B's.
  Array scales[2];
  Array global_scales[2];
  Array zero_points[2];
  Array line_sums[2];
  Array out_scale;
  Array out_zero_point;
  /// Only `step_count` of them are sent.
  FinishStep steps[most_steps];
} FinishJob;

// NOLINTEND(modernize-use-using, performance-enum-size)
#ifndef __OPENCL_VERSION__
}  // namespace tilemul::opencl
#endif
#endif
