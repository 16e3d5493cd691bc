// AVX-512's kernels for wide floats, and its passes.
#ifdef __x86_64__

#include "cpu/isa/avx512/vectors.hpp"

TILEMUL_BEGIN_TARGET(TILEMUL_AVX512)
#include "cpu/isa/avx512/shapes.hpp"
#include "cpu/kernels/passes/table.hpp"

namespace tilemul::cpu {
namespace {

using avx512::F32x16;
using avx512::F64x8;

extern const Passes f64_passes;
constexpr Passes f32_passes = passes<F32x16>(f32_passes, f64_passes);
constexpr Passes f64_passes = passes<F64x8>(f32_passes, f64_passes);

}  // namespace

constexpr Isa avx512_isa{
    F32x16::name,
    kernel_set<F32x16, avx512::float_shapes>(f32_passes, &avx512::words, &avx2_isa.f32),
    kernel_set<F64x8, avx512::float_shapes>(f64_passes, nullptr, &avx2_isa.f64)};

}  // namespace tilemul::cpu

TILEMUL_END_TARGET

#endif
