// A micro-kernel for one row of A. Nothing is reused then, and the caches deliver B faster along a
// few of its rows than down its columns. So the chains wait in L1 rather than in a register tile.
#pragma once

#include "cpu/kernels/register_tile.hpp"

namespace tilemul::cpu {

template <class Simd>
class RowSweep {
 public:
  /// A `MicroKernel`, for one chunk and a patch of up to `swept_bytes`. Of the block's inputs it
  /// takes the addend and the epilogue.
  [[gnu::flatten]] static void run(const Patch& patch, const Walk& walk, const std::byte* a,
                                   const std::byte* b, std::byte* out, const BlockInputs* inputs) {
    alignas(cache_line) std::byte chains[swept_bytes];
    const Index columns = patch.width;
    std::memset(chains, 0, static_cast<std::size_t>(round_up(columns, Simd::lanes) * element));
    Index k = 0;
    const bool takes_more = walk.sweeps_memory || (has_runs && columns * element >= run_bytes);
    for (; takes_more && k + (2 * depth) <= walk.depth; k += 2 * depth)
      take_in<2 * depth>(walk, a, b, k, columns, chains);
    for (; k + depth <= walk.depth; k += depth) take_in<depth>(walk, a, b, k, columns, chains);
    for (; k < walk.depth; ++k) take_in<1>(walk, a, b, k, columns, chains);
    for (Index column = 0; column < columns; column += Simd::lanes) {
      std::byte* const chain = chains + (column * element);
      RegisterTile<Simd, 1, 1, false, false> tile(std::min<Index>(columns - column, Simd::lanes));
      tile.sums[0][0] = Simd::load(chain);
      if (inputs->addend.data != nullptr) tile.add(inputs->addend.at(0, column * element));
      tile.finish(inputs->finish, 0, column, {out + (column * walk.out_element), 0},
                  walk.out_element, chain);
    }
  }

 private:
  using Vector = typename Simd::Vector;
  static constexpr Index element = sizeof(typename Simd::Scalar);
  static constexpr Index depth = 4;
  /// The vectors of a row that are read one after another, where each is a cache line.
  static constexpr int run_vectors = 16;
  static constexpr Index run_bytes = sizeof(Vector[run_vectors]);
  static constexpr bool has_runs = sizeof(Vector) == cache_line && SinglePrecision<Simd>;

  /// Zen 5's L2 delivers up to twice as much to this as to a short loop, but only if it is unrolled
  /// whole and fetches each next line.
  template <int Depth>
  static void take_runs(const Vector* factors, const std::byte* const* rows, Index at,
                        std::byte* chains) {
    Vector sums[run_vectors];
    TILEMUL_EACH (v, run_vectors) sums[v] = Simd::load(chains + at + (v * sizeof(Vector)));
    TILEMUL_EACH (k, Depth) {
      const std::byte* const row = opaque(rows[k] + at);
      TILEMUL_EACH (v, run_vectors) {
        sums[v] = Simd::fma(factors[k], Simd::load(row + (v * sizeof(Vector))), sums[v]);
        if constexpr (requires { Simd::keep_in_order(sums[v]); }) Simd::keep_in_order(sums[v]);
        prefetch<Into::l1>(row, (v + 1) * cache_line);
      }
    }
    TILEMUL_EACH (v, run_vectors) Simd::store(chains + at + (v * sizeof(Vector)), sums[v]);
  }

  template <int Depth>
  static void take_in(const Walk& walk, const std::byte* a, const std::byte* b, Index first,
                      Index columns, std::byte* chains) {
    Vector factors[Depth];
    const std::byte* rows[Depth];
    TILEMUL_EACH (k, Depth) {
      factors[k] = Simd::broadcast(a + ((first + k) * walk.a_depth_stride));
      rows[k] = b + ((first + k) * walk.b_depth_stride);
    }
    const auto take = [&](Index place, const auto& load) {
      Vector chain = Simd::load(chains + place);
      TILEMUL_EACH (k, Depth) chain = Simd::fma(factors[k], load(rows[k] + place), chain);
      Simd::store(chains + place, chain);
    };
    const Index whole = round_down(columns, Simd::lanes);
    Index at = 0;
    if constexpr (has_runs && Depth > depth) {
      const Index end = walk.sweeps_memory ? 0 : round_down(columns * element, run_bytes);
      for (; at < end; at += run_bytes) take_runs<Depth>(factors, rows, at, chains);
    }
    for (; at < whole * element; at += sizeof(Vector))
      take(at, [](const std::byte* row) { return Simd::load(row); });
    if (whole == columns) return;
    take(whole * element,
         [&](const std::byte* row) { return Simd::load_first(row, columns - whole); });
  }
};

}  // namespace tilemul::cpu
