// AVX2's kernels for wide floats, and its passes.
#ifdef __x86_64__

#include "cpu/isa/avx2/vectors.hpp"

TILEMUL_BEGIN_TARGET(TILEMUL_AVX2)
#include "cpu/kernels/float_table.hpp"
#include "cpu/kernels/passes/table.hpp"

namespace tilemul::cpu {
namespace {

using avx2::F32x8;
using avx2::F64x4;

extern const Passes f64_passes;
constexpr Passes f32_passes = passes<F32x8>(f32_passes, f64_passes);
constexpr Passes f64_passes = passes<F64x4>(f32_passes, f64_passes);

}  // namespace

// Twelve sums leave four registers for operands; decoding and transposing take four more.
constexpr FloatShapes shapes{.undecoded = {8, 6, 4, 3, 0, 0, 0, 1},
                             .decoding = {4, 4, 0, 2, 0, 0, 0, 1},
                             .transposing = {8, 1},
                             .decoding_and_transposing = {4, 1},
                             .dotting = {4}};

constexpr Isa avx2_isa{F32x8::name, kernel_set<F32x8, shapes>(f32_passes, &avx2::words),
                       kernel_set<F64x4, shapes>(f64_passes)};

}  // namespace tilemul::cpu

TILEMUL_END_TARGET

#endif
