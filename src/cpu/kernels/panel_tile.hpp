// What the panel kernels share: where a tile's vectors lie, prefetching, and adding up chunks.
#pragma once

#include "cpu/kernels/prelude.hpp"

namespace tilemul::cpu {

/// `Height` rows of `Panels` panels, at one place in a job.
template <class Simd, int Height, int Panels, Index StepBytes>
class PanelTile {
 public:
  static constexpr int vectors_per_panel = panel_width / Simd::lanes;
  static constexpr int vectors = Panels * vectors_per_panel;
  static constexpr Index vector_bytes = sizeof(typename Simd::Vector);

  [[gnu::always_inline]] PanelTile(const PanelJob& job, Index tile)
      : job_(job),
        column_bytes_(tile * vectors * vector_bytes),
        first_(job.b + (tile * Panels * job.b_panel_stride)),
        b_(first_),
        panel_stride_(job.b_panel_stride),
        ahead_(job.prefetch + (tile * Panels * job.prefetch_panel_stride)),
        prefetch_step_(job.prefetch_step),
        addend_(job.addend) {}

  [[gnu::always_inline]] void seek(const Segment& segment) {
    b_ = first_ + (segment.first_step * StepBytes);
  }

  /// The words of one vector, in the row of words that starts `offset` bytes into the step.
  [[nodiscard, gnu::always_inline]] const std::byte* words(int vector, Index offset) const {
    return b_ + (vector / vectors_per_panel * panel_stride_) +
           (vector % vectors_per_panel * vector_bytes) + offset;
  }

  [[gnu::always_inline]] void skip(Index bytes) { b_ = opaque(b_ + bytes); }

  [[gnu::always_inline]] void skip_prefetches(Index steps) { ahead_ += steps * prefetch_step_; }

  /// Moves on by `Steps`, and prefetches `Lines` lines of each panel. A staged B's panels are not
  /// as far apart as those that are prefetched.
  template <int Steps, int Lines, bool Staged = false>
  [[gnu::always_inline]] void advance() {
    skip(Steps * StepBytes);
    const Index stride = Staged ? job_.prefetch_panel_stride : panel_stride_;
    TILEMUL_UNROLL
    for (int line = 0; line < Panels * Lines; ++line) {
      prefetch<Into::l2>(ahead_ + (line % Panels * stride) + (line / Panels * cache_line));
    }
    ahead_ = opaque(ahead_ + (Steps * prefetch_step_));
  }

  /// A matrix that has the job's columns, from this tile's first.
  [[nodiscard, gnu::always_inline]] Rows own(Rows matrix) const {
    return matrix.data == nullptr ? matrix : matrix.at(0, column_bytes_);
  }

  /// One vector of a matrix that has the job's columns.
  [[nodiscard, gnu::always_inline]] typename Simd::Vector load(Rows matrix, Index row,
                                                               int vector) const {
    return Simd::load(matrix.at(row, column_bytes_ + (vector * vector_bytes)).data);
  }

  /// Writes `add(earlier, sums(row, vector))`, or just the sums if they are the first.
  template <class Sums, class Add>
  [[gnu::always_inline]] void add_to_output(const Sums& sums, const Add& add) {
    const Rows out = job_.out;
    const Rows earlier = addend_;
    const auto write = [&](bool first) {
      TILEMUL_UNROLL
      for (int r = 0; r < Height; ++r) {
        std::byte* const row = opaque(out.at(r, column_bytes_).data);
        TILEMUL_UNROLL
        for (int v = 0; v < vectors; ++v) {
          Simd::store(row + (v * vector_bytes),
                      first ? sums(r, v) : add(load(earlier, r, v), sums(r, v)));
        }
      }
    };
    if (earlier.data == nullptr) {
      write(true);
    } else {
      write(false);
    }
    addend_ = out;
  }

 private:
  const PanelJob& job_;
  Index column_bytes_;
  const std::byte* first_;
  const std::byte* b_;
  Index panel_stride_;
  std::intptr_t ahead_;
  Index prefetch_step_;
  Rows addend_;
};

/// The rows of A that one tile broadcasts 32 bits at a time from.
template <class Simd, int Height>
struct PanelRows {
  const std::byte* at;
  Index offsets[Height];

  [[gnu::always_inline]] explicit PanelRows(Rows a) : at(a.data) {
    TILEMUL_UNROLL
    for (int r = 0; r < Height; ++r) offsets[r] = r == 0 ? 0 : opaque(r * a.stride);
  }

  [[nodiscard, gnu::always_inline]] typename Simd::Vector get(int row, Index word) const {
    return Simd::broadcast(of(row) + (word * word_bytes));
  }

  [[nodiscard, gnu::always_inline]] const std::byte* of(int row) const {
    return row == 0 ? at : opaque(at + offsets[row]);
  }
};

template <int Height, int Vectors, class Function>
[[gnu::always_inline]] inline void for_each_sum(const Function& function) {
  TILEMUL_UNROLL
  for (int r = 0; r < Height; ++r) {
    TILEMUL_UNROLL
    for (int v = 0; v < Vectors; ++v) function(r, v);
  }
}

}  // namespace tilemul::cpu
