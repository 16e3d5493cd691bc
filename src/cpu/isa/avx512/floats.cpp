// AVX-512's kernels for wide floats.
#ifdef __x86_64__

#include "cpu/isa/avx512/vectors.hpp"

TILEMUL_BEGIN_TARGET(TILEMUL_AVX512)
#include "cpu/isa/avx512/shapes.hpp"

namespace tilemul::cpu {

using avx512::F32x16;
using avx512::F64x8;

constexpr Isa avx512_isa{
    F32x16::name,
    kernel_set<F32x16, listed<with_wideners<F32x16, avx512::f32_kernels<F32x16>>>>(
        avx512::f32_passes, &avx512::words, &avx2_isa.f32),
    kernel_set<F64x8, avx512::f64_kernels<F64x8>>(avx512::f64_passes, nullptr, &avx2_isa.f64)};

}  // namespace tilemul::cpu

TILEMUL_END_TARGET

#endif
