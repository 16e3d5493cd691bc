// Blocking: which operands a kernel and loop nest stage, and in what size of block.
#pragma once

#include <cstdint>
#include <optional>

#include "cpu/plan/cover.hpp"
#include "cpu/plan/request.hpp"
#include "cpu/stage/segments.hpp"

namespace tilemul::cpu {

/// Where the micro-kernels read an operand from.
enum class Supply : std::uint8_t {
  in_place,
  /// A worker's own buffer, filled one block at a time.
  staged,
  /// One packed copy that all workers fill beforehand. Only for A.
  shared,
};

/// A row of a tile that reuses its staged A for several blocks of B.
inline constexpr Index wide_tile_bytes = 4 * kibibyte;

/// A worker computes a tile one block of B (depth x columns) at a time, and passes the tile's rows
/// over that block a few at a time.
struct Blocking {
  const Kernel* kernel;
  Nest nest;
  /// The width of the main register tile.
  Index vectors;
  Supply a = Supply::in_place;
  Supply b = Supply::in_place;
  Index rows;
  Index columns;
  /// A multiple of the chunk, or a divisor of it: unfinished chains are then parked in a buffer.
  Index depth = chunk_depth;
  /// Whether a block of columns goes through all of K before the next one starts.
  bool depth_first = false;
  bool prefetch_a = false;
  bool prefetch_b = false;
  /// Whether C is so much larger than L3 that it is written past the caches.
  bool streams_out = false;
  /// The k from one turn of the prefetcher to the next.
  Index prefetch_period;
  /// The largest tile worth having.
  Index tile_rows;
  Index tile_columns = 4096;
  /// If not null, this stages each whole block of B as it multiplies the tile's first rows.
  const Kernel* copying = nullptr;
  /// Whether the last strips then fetch the next block's rows themselves.
  bool fetches_later_rows = false;
  /// If not zero, the first rows to pass over a B in place fetch this far beyond their reads.
  Index first_pass_lead = 0;
  /// If not null, this takes each block in place of the register tiles.
  MicroKernel whole = nullptr;
  /// If there are any, these do so, in strips of 1, 2... vectors.
  std::span<const MicroKernel> resident = {};

  [[nodiscard]] bool is_scalar() const {
    return whole != nullptr && kernel->access == Access::columns;
  }

  /// How many strips the resident kernels take these columns in; one if there are none.
  [[nodiscard]] Index strips(Index width, Index lanes) const {
    return resident.empty() ? 1 : ceil_div(width, std::ssize(resident) * lanes);
  }

  /// Whether bytes or bf16, as they lie, pass over one block of packed words after another.
  [[nodiscard]] bool passes_over_words_in_place() const {
    return (nest == Nest::stream || nest == Nest::deep_blocks) && a == Supply::in_place &&
           b == Supply::in_place && kernel->takes_words() && kernel->a != AFormat::floats;
  }

  /// Whether all of B is one block, which each worker stages at most once for tiles as wide as C.
  [[nodiscard]] bool keeps_all_of_b(const Problem& problem) const {
    if (problem.k > depth || problem.n > columns || prefetch_a || prefetch_b || a == Supply::shared)
      return false;
    // Even in place, words may need their terms and scales staged for each tile.
    if (kernel->takes_words())
      return b == Supply::in_place && !kernel->is_scaled && !has_column_terms(problem, *kernel);
    return !needs_dequantizing(problem.b_scaling());
  }

  void cover(Cover& patches, Index lanes, Index height, Index width,
             const ColumnLayout& layout) const {
    if (whole != nullptr) {
      patches.plan(whole, height, width);
    } else if (!resident.empty()) {
      patches.plan(resident, lanes, height, width, layout);
    } else {
      patches.plan(*kernel, lanes, vectors, height, width, layout);
    }
  }
};

/// Empty if this kernel cannot run the problem in this nest.
std::optional<Blocking> blocking_for(const Problem& problem, const KernelSet& set,
                                     const Tuning& tuning, const Kernel& kernel, Nest nest);

/// Has each worker stage its own rows of an A that was to be shared.
void leave_a_to_workers(Blocking& blocking, const Problem& problem, const KernelSet& set);

/// Rows this far apart compete for the same sets of L1.
inline bool aliases(Index stride) { return stride % (4 * kibibyte) == 0; }

/// Whether the float kernels can read an operand as it lies, at two strides, without decoding it.
inline bool is_readable(const Problem& problem, Role role) {
  const Tensor& operand = role == Role::a ? problem.a : problem.b;
  return problem.k == 0 ||
         (operand.type == problem.accumulator && operand.layout == Layout::strided &&
          (problem.precision != Precision::tf32 || operand.type != Type::f32) &&
          !needs_dequantizing(problem.scaling_of(role)));
}

inline bool b_is_far(const Problem& problem, const Tuning& tuning) {
  return real(problem.batch) * real(problem.k) * real(problem.n * size_of(problem.b.type)) >
         real(tuning.far_bytes());
}

/// Of the sums of one product.
inline double output_bytes(const Problem& problem) {
  return real(problem.m) * real(problem.n * size_of(problem.accumulator));
}

inline bool c_is_far(const Problem& problem, const Tuning& tuning) {
  return output_bytes(problem) > real(tuning.far_bytes());
}

/// Whether B's rows come from beyond L2, and are best fetched by the tiles of the block before.
bool suits_later_rows(const Problem& problem, const KernelSet& set, const Tuning& tuning);

/// Whether B lies in panels of the kernels' width, as it also does in NZ if it has 16 bits.
inline bool is_in_panels(const MatrixLayout& b) {
  return b.layout == Layout::column_panels || (b.layout == Layout::nz && size_of(b.type) == 2);
}

/// B as the micro-kernels see it when it is read in place.
inline ColumnLayout columns_in_place(const MatrixLayout& b) {
  if (b.layout == Layout::strided) return {b.column_stride, 0, panel_width * b.column_stride};
  const Index interleave = is_packed(b.layout) ? traits(b.type).interleave : 1;
  return {traits(b.type).bits * interleave / 8, panel_width, b.column_stride};
}

/// The walk over operands that are both read in place, straight into C.
inline Walk walk_in_place(const Problem& problem) {
  const ColumnLayout columns = columns_in_place(problem.b);
  return {.depth = problem.k,
          .a_row_stride = problem.a.row_stride,
          .a_depth_stride = problem.a.column_stride,
          .b_depth_stride = problem.b.row_stride,
          .b_column_stride = columns.column_stride,
          .b_panel_stride = columns.panel_stride,
          .out_stride = problem.c.row_stride,
          .out_element = size_of(problem.c.type),
          .a_padded = false,
          .b_padded = columns.panel_columns != 0};
}

}  // namespace tilemul::cpu
