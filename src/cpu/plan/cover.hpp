// Covering a block of the output with register tiles.
#pragma once

#include <array>
#include <cstddef>

#include "base/branches.hpp"
#include "cpu/kernels/kernel.hpp"

namespace tilemul::cpu {

/// Where the columns of a block of B start.
struct ColumnLayout {
  Index column_stride;
  /// A power of two, or zero if the columns are not cut into panels.
  Index panel_columns;
  Index panel_stride;
};

/// The patches of one block. Rows are split evenly (16 is 6 + 5 + 5), because a tile that is much
/// shorter than the rest has too few sums to hide the FMA's latency.
class Cover {
 public:
  /// Uses tiles of `vectors` vectors as far as they go, and narrower ones for the rest.
  void plan(const Kernel& kernel, Index lanes, Index vectors, Index rows, Index columns,
            const ColumnLayout& b);

  /// One patch of one tile, for a `Blocking::whole`.
  void plan(MicroKernel whole, Index rows, Index columns);

  /// Strips of all the rows, as even as can be, for a `Blocking::resident`. B is in plain rows.
  void plan(std::span<const MicroKernel> by_width, Index lanes, Index rows, Index columns,
            const ColumnLayout& b);

  void run(const Walk& walk, const std::byte* a, const std::byte* b, std::byte* out,
           const BlockInputs* inputs) const {
    for (std::size_t index = 0; index < count_; ++index) {
      patches_[index].kernel(patches_[index], walk, a, b, out, inputs);
    }
  }

  /// The same as one jump, for a caller that has nothing left to do.
  [[gnu::always_inline]] void run_last(const Walk& walk, const std::byte* a, const std::byte* b,
                                       std::byte* out, const BlockInputs* inputs) const {
    if (usually(count_ == 1)) {
      patches_[0].kernel(patches_[0], walk, a, b, out, inputs);
    } else {
      run_apart(walk, a, b, out, inputs);
    }
  }

  [[nodiscard]] bool covers(Index rows, Index columns) const {
    return rows == rows_ && columns == columns_;
  }
  [[nodiscard]] Index tiles() const { return tiles_; }

 private:
  [[gnu::noinline]] void run_apart(const Walk& walk, const std::byte* a, const std::byte* b,
                                   std::byte* out, const BlockInputs* inputs) const {
    run(walk, a, b, out, inputs);
  }

  std::size_t count_ = 0;
  Index tiles_ = 0;
  Index rows_ = 0;
  Index columns_ = 0;
  /// Two heights for each width: the main one, 8, 4, 2 and 1 vectors, and a masked vector.
  std::array<Patch, 12> patches_;
};

}  // namespace tilemul::cpu
