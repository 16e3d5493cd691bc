// The interface between the driver and an instruction set. A kernel computes, tile by tile,
//
//     out = finish(addend + chunk 0 + chunk 1 + ...),  where a chunk is one FMA chain over 256 k
//
// A is always in the accumulator's type and is broadcast one element at a time; B is decoded as it
// is read and fills the vector lanes. All strides are in bytes, and nothing needs to be aligned.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "base/arithmetic.hpp"
#include "cpu/kernels/panel_kernel.hpp"
#include "cpu/kernels/passes.hpp"
#include "cpu/kernels/prefetch.hpp"
#include "format/traits.hpp"
#include "tilemul/options.hpp"

namespace tilemul::cpu {

/// Which way a kernel walks B.
enum class Access : std::uint8_t {
  /// N is contiguous, at least within a panel.
  rows,
  /// The same, with two consecutive k side by side.
  pairs,
  /// K is contiguous in A and B: blocks of B are transposed in registers.
  columns,
  /// The same, with one chunk of a dot product in each lane. It takes no addend or prefetcher.
  chunks,
  /// K is contiguous in A and B and fills the lanes, so the sum is not in the contract's order.
  dot,
};

/// The epilogue that a kernel applies itself: * alpha, + bias, + beta * out.
struct Finish {
  double alpha = 1;
  double beta = 0;
  /// In the accumulator's type, or null.
  const std::byte* bias = nullptr;
  Index bias_row_stride = 0;
  /// Whether the bias is contiguous along a row rather than constant along it.
  bool bias_varies_by_column = false;
};

/// Where the blocks of one operand lie, as byte offsets from the kernel's pointer.
struct BlockOffsets {
  /// 64-bit numbers, of which `origin` is to be subtracted; or null, and they are `stride` apart.
  const std::byte* listed;
  Index origin;
  Index stride;

  [[nodiscard, gnu::always_inline]] Index operator[](Index block) const {
    if (listed == nullptr) return block * stride;
    Index offset = 0;
    std::memcpy(&offset, listed + (block * Index{sizeof offset}), sizeof offset);
    return offset - origin;
  }
};

/// Batch-reduce: the walk is taken through `count` blocks, of which the first has offset zero.
struct BlockList {
  Index count;
  BlockOffsets a;
  BlockOffsets b;
};

/// What only some calls need. Null members are skipped.
struct Extras {
  /// Unfinished chains for the first chunk to continue, instead of starting from zero.
  // NOLINTBEGIN(readability-redundant-member-init): lets callers omit them
  Rows chains = {};
  Rows addend = {};
  // NOLINTEND(readability-redundant-member-init)
  const Finish* finish = nullptr;
  Prefetcher* prefetcher = nullptr;
  /// Only for `rows`, and for `pairs` at an even depth.
  const BlockList* blocks = nullptr;
};

/// The strides of one block of work.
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
  /// Whether a whole vector may be read where fewer columns are left.
  bool b_padded;
};

struct Patch;
using Kernel = void (*)(const Patch& patch, const Walk& walk, const std::byte* a,
                        const std::byte* b, std::byte* out, const Extras* extras);

/// A rectangle of equal register tiles within a block.
struct Patch {
  Kernel kernel;
  Index row;
  Index column;
  Index row_tiles;
  Index column_tiles;
  /// The columns of one tile. When they do not fill its vectors, a tile of one vector masks the
  /// rest, and a wider one moves its last vector back so that it overlaps the one before.
  Index width;
  /// Offsets in B: of the first tile, from one tile to the next, and of a tile's last vector.
  Index b_offset;
  Index b_tile_step;
  Index b_last_offset;
};

inline constexpr int max_tile_rows = 8;
inline constexpr int max_tile_vectors = 8;

/// The most rows of a tile of 1, 2, ... vectors; zero where there is no such tile.
using Heights = std::array<int, max_tile_vectors>;

/// One row of the kernel table: every tile shape of one way of reading one encoding.
struct Family {
  Access access;
  Encoding encoding;
  Heights heights;
  std::array<std::array<Kernel, max_tile_rows>, max_tile_vectors> kernels;

  [[nodiscard]] constexpr Index height(Index vectors) const {
    return heights[static_cast<std::size_t>(vectors - 1)];
  }
  [[nodiscard]] constexpr Kernel kernel(Index rows, Index vectors) const {
    return kernels[static_cast<std::size_t>(vectors - 1)][static_cast<std::size_t>(rows - 1)];
  }
};

/// Everything that one instruction set does for one accumulator type.
struct KernelSet {
  std::string_view isa;
  Type accumulator;
  Index lanes;
  /// The register tile of large products.
  Index tile_rows;
  Index tile_vectors;
  /// Per multiply-add, for the cost model.
  double cycles;
  /// The first reads rows of the accumulator's type.
  std::span<const Family> families;
  /// That first family again, for at most one chunk; it ignores the extras.
  const Family* plain;
  /// And again, for a batch-reduce of at most one chunk; of the extras it takes blocks and beta.
  const Family* reducing;
  const Passes* passes;
  /// Null for f64.
  const PanelSet* panels;
  /// A set of half the width, for products that suit that better; or null.
  const KernelSet* half;

  [[nodiscard]] Index element() const { return size_of(accumulator); }
  [[nodiscard]] Index tile_columns() const { return tile_vectors * lanes; }
  [[nodiscard]] Encoding native() const { return encoding_of(accumulator); }

  /// Null if B must be decoded beforehand.
  [[nodiscard]] const Family* find(Access access, Encoding encoding) const {
    for (const Family& family : families) {
      if (family.access == access && family.encoding == encoding) return &family;
    }
    return nullptr;
  }
};

/// An instruction set's constant tables.
struct Isa {
  std::string_view name;
  KernelSet f32;
  KernelSet f64;

  [[nodiscard]] const KernelSet& kernels(Type accumulator) const {
    return accumulator == Type::f64 ? f64 : f32;
  }

  /// The same with more panel kernels, and their name.
  [[nodiscard]] Isa with(const PanelSet& more) const {
    Isa extended = *this;
    extended.name = more.isa;
    extended.f32.panels = &more;
    return extended;
  }
};

}  // namespace tilemul::cpu
