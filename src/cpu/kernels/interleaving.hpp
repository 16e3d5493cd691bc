// Micro-kernels for a C that is stored by columns. They interleave their sums in registers, which
// spares a small product the pass that would transpose them.
#pragma once

#include "cpu/kernels/passes/packing.hpp"
#include "cpu/kernels/readers/reader.hpp"

namespace tilemul::cpu {

template <class Simd, int Height>
class InterleavingKernel {
 public:
  /// A `MicroKernel`, for a patch of one tile of any width and one chunk. It ignores the block's
  /// inputs. The tallest takes any more rows too, and the output's stride is then that of its
  /// columns. For the others, those must touch.
  [[gnu::flatten]] static void run(const Patch& __restrict patch, const Walk& __restrict walk,
                                   const std::byte* a, const std::byte* b, std::byte* out,
                                   const BlockInputs* /*inputs*/) {
    const RowsOfA rows(a, walk.a_row_stride, walk.a_depth_stride);
    if constexpr (takes_strips) {
      Index left = patch.width;
      // Four vectors are two tiles of two, since one alone would wait for its broadcasts.
      while (left > 2 * lanes && (left <= 3 * lanes || left > 4 * lanes))
        take_strips<3>(walk, rows, patch.height, b, out, left);
      while (left > lanes) take_strips<2>(walk, rows, patch.height, b, out, left);
      if (left > 0) take_strips<1>(walk, rows, patch.height, b, out, left);
    } else {
      for (Index left = patch.width; left > 0; left -= lanes) {
        take<1>(walk, rows, b, out, std::min(left, lanes));
        b += sizeof(Vector);
        out += sizeof(Vector[Height]);
      }
    }
  }

 private:
  using Vector = typename Simd::Vector;
  using Bits = typename Simd::Bits;
  using RowsOfA = Broadcasts<Simd, Height, (Height > 4)>;
  static constexpr Index lanes = Simd::lanes;
  static constexpr Index element = sizeof(typename Simd::Scalar);
  /// A column of its tile is half a vector.
  static constexpr bool takes_strips = 2 * Height == lanes;

  /// The last strip moves back to overlap the one before.
  template <int Vectors>
  static void take_strips(const Walk& walk, RowsOfA rows, Index height, const std::byte*& b,
                          std::byte*& out, Index& left) {
    const Index columns = std::min(left, Vectors * lanes);
    for (std::byte* top = out;;) {
      take<Vectors>(walk, rows, b, top, columns);
      const Index step = std::min<Index>(height - Height, Height);
      if (step == 0) break;
      height -= step;
      rows.at += step * walk.a_row_stride;
      top += step * element;
    }
    left -= columns;
    b += columns * element;
    out += columns * walk.out_stride;
  }

  /// A lone vector may have idle lanes. The last of several moves back instead.
  template <int Vectors>
  static void take(const Walk& walk, RowsOfA rows, const std::byte* b, std::byte* out,
                   Index columns) {
    const auto start_of = [&](int v) {
      return v == std::max(Vectors - 1, 1) ? columns - lanes : v * lanes;
    };
    Vector sums[Height][Vectors];
    for_each_sum<Height, Vectors>([&](int r, int v) { sums[r][v] = Vector{}; });
    for (Index k = walk.depth; k > 0; --k, b += walk.b_depth_stride) {
      outer_product<Height, Vectors>(
          [&](int r) { return rows.get(r, 0); },
          [&](int v) {
            return pinned<Simd>(Vectors == 1 ? Simd::load_first(b, columns)
                                             : Simd::load(b + (start_of(v) * element)));
          },
          [&](int r, int v, Vector row, Vector column) {
            sums[r][v] = Simd::fma(row, column, sums[r][v]);
          });
      rows.at = opaque(rows.at + rows.depth_stride);
    }
    const Index stride = walk.out_stride;
    TILEMUL_EACH (v, Vectors) {
      Bits bits[Height];
      TILEMUL_EACH (r, Height) bits[r] = Bits(sums[r][v]);
      if constexpr (takes_strips) {
        store_columns(bits, opaque(out + (start_of(v) * stride)), stride,
                      Vectors == 1 ? columns : lanes);
      } else {
        store_densely(bits, out, columns * Height);
      }
    }
  }

  template <int Part = 0>
  static void store_columns(const Bits* rows, std::byte* out, Index stride, Index count) {
    Simd::store_halves(out, count > 1 ? out + stride : out,
                       Vector(interleaved<Simd, Height, Part>(rows)));
    if constexpr (Part + 1 < Height) {
      if (count > 2) store_columns<Part + 1>(rows, opaque(out + (2 * stride)), stride, count - 2);
    }
  }

  template <int Part = 0>
  static void store_densely(const Bits* rows, std::byte* out, Index count) {
    Simd::store_first(out, Vector(interleaved<Simd, Height, Part>(rows)), std::min(count, lanes));
    if constexpr (Part + 1 < Height) {
      if (count > lanes) store_densely<Part + 1>(rows, out + sizeof(Vector), count - lanes);
    }
  }
};

/// For the heights from 2 on.
template <class Simd>
inline constexpr auto interleaving_kernels = []<int... More>(std::integer_sequence<int, More...>) {
  return std::array<MicroKernel, sizeof...(More)>{&InterleavingKernel<Simd, More + 2>::run...};
}(std::make_integer_sequence<int, max_tile_rows - 1>());

}  // namespace tilemul::cpu
