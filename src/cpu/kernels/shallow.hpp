// A micro-kernel for a few words of K. Setting a register tile up takes longer than such a tile's
// products, so this one has a single shape, takes a whole block, and ignores the block's inputs.
#pragma once

#include "cpu/kernels/kernel.hpp"
#include "cpu/kernels/readers/reader.hpp"

namespace tilemul::cpu {

template <class Simd, class Step, int Height = 6>
class ShallowKernel {
 public:
  static constexpr void add_to(Kernel& kernel) {
    kernel.shallow = &run;
    kernel.shallow_streams = StreamsLines<Simd>;
    if constexpr (spans_panels) kernel.row_by_row = &ShallowKernel<Simd, Step, 1>::run;
  }

  /// A `MicroKernel`, for a patch of one tile of any size.
  [[gnu::flatten]] static void run(const Patch& patch, const Walk& walk, const std::byte* a,
                                   const std::byte* b, std::byte* out,
                                   const BlockInputs* /*inputs*/) {
    ShallowKernel strip(walk, walk.depth * Step::words * word_bytes / step_depth);
    strip.streams_ = streams_to<Simd>(walk, out);
    const Index columns = patch.width;
    const Index row_stride = walk.a_row_stride;
    for (Index left = patch.height; left > 0; left -= Height) {
      strip.live_ = left;
      TILEMUL_EACH (r, Height) {
        strip.rows_[r] = a;
        if (r + 1 < left) a += row_stride;
      }
      strip.multiply(b, out, columns);
      out += Height * strip.out_stride_;
    }
    if constexpr (StreamsLines<Simd>) {
      if (strip.streams_) Simd::finish_streaming();
    }
  }

 private:
  using Bits = typename Simd::Bits;
  using Vector = typename Simd::Vector;
  static constexpr bool spans_panels = Simd::lanes == panel_width;

  ShallowKernel(const Walk& walk, Index row_bytes)
      : words_((row_bytes - 1) >> 2),
        back_(-row_bytes & (word_bytes - 1)),
        panel_stride_(walk.b_panel_stride),
        out_stride_(walk.out_stride) {}

  void multiply(const std::byte* b, std::byte* out, Index columns) const {
    const Index step = (spans_panels ? 2 : 1) * panel_stride_;
    if constexpr (Height == 1) {
      for (; columns >= 4 * Simd::lanes;
           columns -= 4 * Simd::lanes, b += 2 * step, out += 4 * sizeof(Vector))
        tile<4, false>(b, out, 0);
    }
    for (; columns >= 2 * Simd::lanes;
         columns -= 2 * Simd::lanes, b += step, out += 2 * sizeof(Vector)) {
      // A last vector on its own would wait for its instructions.
      if constexpr (spans_panels && Height > 1) {
        if (columns > 2 * Simd::lanes && columns <= 3 * Simd::lanes && !streams_)
          return tile<3, true>(b, out, columns - (2 * Simd::lanes));
      }
      tile<2, false>(b, out, 0);
    }
    if (columns > Simd::lanes) return tile<2, true>(b, out, columns - Simd::lanes);
    if (columns == Simd::lanes) return tile<1, false>(b, out, 0);
    if (columns > 0) tile<1, true>(b, out, columns);
  }

  /// If `Masked`, its last vector has only `lanes`.
  template <int Vectors, bool Masked>
  void tile(const std::byte* b, std::byte* out, Index lanes) const {
    typename Step::Sum sums[Height][Vectors] = {};
    const auto take = [&](const auto& word_of_row) {
      outer_product<Height, Vectors>(
          word_of_row,
          [&](int v) {
            return Bits(
                Simd::load(b + (v * (spans_panels ? panel_stride_ : Index{sizeof(Vector)}))));
          },
          [&](int r, int v, Bits row, Bits column) {
            sums[r][v] = Step::add(sums[r][v], row, column, false);
          });
    };
    Index at = 0;
    for (; at < words_ * word_bytes; at = opaque(at + word_bytes), b += word_row_bytes)
      take([&](int r) { return Bits(Simd::broadcast(rows_[r] + at)); });
    at = opaque(at - back_);
    take([&](int r) {
      return Bits(Simd::broadcast(rows_[r] + at)) >> (8 * static_cast<int>(back_));
    });
    if constexpr (StreamsLines<Simd> && Height > 1 && Vectors == 2 && !Masked) {
      if (streams_ && live_ >= Height) [[unlikely]] {
        stream_rows<Simd>(sums, {out, out_stride_});
        return;
      }
    }
    TILEMUL_EACH (r, Height) {
      if (r == live_) break;
      // A store that straddles two lines waits for each in turn, unless they have been asked for.
      TILEMUL_EACH (line, Vectors * int{sizeof(Vector)} / cache_line)
        prefetch<Into::l1>(out, (4 + line) * cache_line);
      TILEMUL_EACH (v, Vectors - int{Masked})
        Simd::store(out + (v * sizeof(Vector)), Vector(sums[r][v]));
      if (Masked) {
        Simd::store_first(out + ((Vectors - 1) * sizeof(Vector)), Vector(sums[r][Vectors - 1]),
                          lanes);
      }
      out = opaque(out + out_stride_);
    }
  }

  /// All but the last, which is read from further `back_` so that nothing past A's row is.
  Index words_;
  Index back_;
  Index panel_stride_;
  Index out_stride_;
  bool streams_ = false;
  /// Rows past these repeat the last.
  Index live_ = 0;
  const std::byte* rows_[Height] = {};
};

}  // namespace tilemul::cpu
