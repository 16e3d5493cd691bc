// Holds every register tile to the public tile checks, with a vector unit as the target.
#pragma once

#include "cpu/kernels/prelude.hpp"

namespace tilemul::cpu {

/// True, or a compile error that names the rule which a tile of this shape breaks.
template <class Simd, Index Rows, Index Columns>
consteval bool require_register_tile() {
  constexpr Type sums = type_of<typename Simd::Scalar>;
  constexpr Index vector_bytes = Simd::lanes * size_of(sums);
  constexpr tilemul::Target unit{
      .name = "a vector unit",
      .cores = 1,
      .multiplies = [](TypeTriple types) { return is_wide_float(types.c); },
      // The smallest L2 that is planned for holds a chunk of both strips.
      .outer_bytes = 256 * kibibyte,
      .inner_a_bytes = max_tile_rows * size_of(sums),
      .inner_b_bytes = max_tile_vectors * vector_bytes,
      // Four registers are left for the operands.
      .inner_c_bytes = (Simd::registers - 4) * vector_bytes,
      .granule = {1, Simd::lanes, 1},
      .nests_only_along_k = false};
  constexpr NestedTiles tiles{
      .outer = {Rows, Columns, chunk_depth}, .inner = {Rows, Columns, 1}, .buffers = 1};
  return require_fit<check_tiles(unit, {sums, sums, sums}, tiles)>();
}

}  // namespace tilemul::cpu
