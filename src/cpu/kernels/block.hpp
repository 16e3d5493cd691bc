// What a micro-kernel is told about a block. It computes, register tile by register tile,
//
//     out = finish(addend + chunk 0 + chunk 1 + ...)
//
// where a chunk is one chain over 256 k, or all of the block for an exact sum. A is broadcast, and
// B fills the vector lanes. All strides are in bytes, and nothing needs to be aligned.
#pragma once

#include <cstddef>
#include <limits>

#include "base/bytes.hpp"
#include "cpu/kernels/packing.hpp"
#include "cpu/kernels/passes.hpp"
#include "cpu/kernels/prefetch.hpp"

namespace tilemul::cpu {

/// The epilogue that a micro-kernel applies itself, in this order. An exact sum is first rounded to
/// f32. Tensors start at the block's first row and column, and have the accumulator's type.
struct Finish {
  double alpha = 1;
  /// The sum is multiplied by alpha * (its row's factor * its column's), unless these are null.
  const std::byte* row_factors = nullptr;
  const std::byte* column_factors = nullptr;
  const std::byte* bias = nullptr;
  Index bias_row_stride = 0;
  /// Whether the bias is contiguous along a row rather than constant along it.
  bool bias_varies_by_column = false;
  /// Whether it is instead i32, and is added to the exact sum before that is rounded.
  bool bias_joins_sum = false;
  /// Whether that is the only step, and the output is i32. It then saturates, and is not rounded.
  bool stays_i32 = false;
  bool clamps = false;
  bool requantizes = false;
  bool saturates = false;
  double beta = 0;
  double lowest = 0;
  double highest = 0;
  double out_scale = 1;
  /// Adding this zero keeps the sign of another.
  double out_zero_point = -0.0;
  /// Null if the output has the accumulator's type.
  Encoder encode = nullptr;
};

/// Where the blocks of one operand lie, as byte offsets from the kernel's pointer.
struct BlockOffsets {
  /// 64-bit numbers, of which `origin` is to be subtracted; or null, and they are `stride` apart.
  const std::byte* listed;
  Index origin;
  Index stride;

  [[nodiscard, gnu::always_inline]] Index operator[](Index block) const {
    return listed == nullptr ? block * stride
                             : read<Index>(listed + (block * Index{sizeof(Index)})) - origin;
  }
};

/// Batch-reduce: the walk is taken through `count` blocks, of which the first has offset zero.
struct BlockList {
  Index count;
  BlockOffsets a;
  BlockOffsets b;
};

/// Rows of a later block of B. A tile fetches one line of one of them for each of its own k, at
/// its own columns. The lines then arrive evenly, with none of the prefetcher's turns.
struct LaterRows {
  const std::byte* first = nullptr;
  Index row_stride = 0;
  Index column_stride = 0;
};

/// What only some blocks have. Null members are skipped.
struct BlockInputs {
  /// Unfinished chains for the first chunk to continue, instead of starting from zero.
  Rows chains = {};
  Rows addend = {};
  const Finish* finish = nullptr;
  Prefetcher* prefetcher = nullptr;
  /// Only for the main tile.
  LaterRows later = {};
  /// Only for `rows`, and for `pairs` at an even depth.
  const BlockList* blocks = nullptr;
  /// For the kernels that read words.
  const Segments* segments = nullptr;
  /// Where a copying kernel leaves B.
  const Destination* copy = nullptr;
};

/// The strides of one block.
struct Walk {
  /// At most one span, in all the blocks of a batch-reduce together.
  Index depth;
  Index a_row_stride;
  Index a_depth_stride;
  Index b_depth_stride;
  Index b_column_stride;
  /// From a column of B to the one 16 further on.
  Index b_panel_stride;
  Index out_stride;
  Index out_element;
  /// Whether whole steps of whole row groups may be read from A, and whole vectors from B.
  bool a_padded;
  bool b_padded;
  /// Whether A lies along K, and a tile of one vector would wait for its broadcasts from memory.
  bool shuffles_a = false;
  /// Whether the plain main tile and the shallow kernel write whole lines past the caches.
  bool streams_out = false;
  /// Whether a tile of few sums may take several chunks of its runs along K at once. Memory does
  /// not keep up with so many streams.
  bool overlaps_runs = true;
  /// Whether quads may read more than sixteen of those runs at once.
  bool takes_tall_quads = false;
  /// Whether those runs follow each other, and a tile of them fetches those of the next.
  bool fetches_next_runs = false;
  /// Whether a sweep's B comes from memory, which keeps up best with more rows, a line at a time.
  bool sweeps_memory = false;
  /// Whether a plain kernel may store a whole vector for a narrower row.
  bool out_padded = false;
  /// If not zero, B is in panels, and the main tile fetches the rows of A this much further on.
  Index a_ahead = 0;
  /// If not zero, the first two passes over a block of B each fetch half of the one this far on.
  Index b_ahead = 0;
  /// If not zero, tiles of whole cache lines fetch what lies this far beyond their reads of B into
  /// L1, since a load that straddles two lines is slow unless both are there. They do not if B's
  /// address and `b_misalignment` are both whole lines.
  Index b_near_ahead = 0;
  Index b_misalignment = 0;
  /// In up to 256 bits, only tiles that start within these rows do so.
  Index near_fetching_rows = std::numeric_limits<Index>::max();
  /// If not zero, a plain main tile or resident vector fetches the output this far beyond its own.
  Index out_ahead = 0;
  /// Whether a tile fetches its rows of sums as it starts, and one of few rows the words ahead.
  bool fetches_sums = false;
  bool fetches_words = false;
  /// Whether the block loop prefetches, though it may have nothing left to fetch for this strip.
  bool is_prefetched = false;
};

struct Patch;
using MicroKernel = void (*)(const Patch& patch, const Walk& walk, const std::byte* a,
                             const std::byte* b, std::byte* out, const BlockInputs* inputs);

/// A rectangle of equal register tiles within a block.
struct Patch {
  MicroKernel kernel;
  Index row;
  Index column;
  Index row_tiles;
  Index column_tiles;
  /// Of one register tile. Where the columns do not fill its vectors, the last is masked or, among
  /// floats, moved back so that it overlaps the one before.
  Index height;
  Index width;
  /// Offsets in B: of the first tile, from one tile to the next, and of a tile's last vector.
  /// A resident kernel takes only the first, which is then its offset in the output too.
  Index b_offset;
  Index b_tile_step;
  Index b_last_offset;
};

}  // namespace tilemul::cpu
