// AVX-512's kernels for wide floats, and its passes.
#ifdef __x86_64__

#include "cpu/isa/avx512/vectors.hpp"

TILEMUL_BEGIN_TARGET(TILEMUL_AVX512)
#include "cpu/isa/avx512/shapes.hpp"

namespace tilemul::cpu {

constexpr Isa avx512_isa =
    isa_of<avx512::F32x16, avx512::F64x8, avx512::float_shapes, avx512::f64_shapes>(
        avx512::words, {&avx2_isa.f32, &avx2_isa.f64});

}  // namespace tilemul::cpu

TILEMUL_END_TARGET

#endif
