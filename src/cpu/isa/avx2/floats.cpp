// AVX2's kernels for wide floats, and its passes.
#ifdef __x86_64__

#include "cpu/isa/avx2/vectors.hpp"

TILEMUL_BEGIN_TARGET(TILEMUL_AVX2)
#include "cpu/kernels/float_table.hpp"

namespace tilemul::cpu {

// Twelve sums leave four registers for operands; decoding and transposing take four more.
constexpr FloatShapes shapes{.undecoded = {8, 6, 4, 3, 0, 0, 0, 1},
                             .decoding = {4, 4, 0, 2, 0, 0, 0, 1},
                             .transposing = {8, 1},
                             .decoding_and_transposing = {4, 1},
                             .dotting = {4}};

// Nine or ten lines of f32 would otherwise leave most of a second vector idle.
constexpr FloatShapes f32_shapes = [] {
  FloatShapes taller = shapes;
  taller.transposing[0] = 10;
  return taller;
}();

constexpr Isa avx2_isa = isa_of<avx2::F32x8, avx2::F64x4, f32_shapes, shapes>(avx2::words);

}  // namespace tilemul::cpu

TILEMUL_END_TARGET

#endif
