// AVX-512's decoders, encoders and steps.
#ifdef __x86_64__

#include "cpu/isa/avx512/vectors.hpp"

TILEMUL_BEGIN_TARGET(TILEMUL_AVX512)
#include "cpu/kernels/passes/table.hpp"

namespace tilemul::cpu::avx512 {
namespace {

/// Outside the kernels the compiler does better when it chooses the form of each FMA.
struct FreeF32x16 : F32x16 {
  static Vector fma(Vector a, Vector b, Vector sum) { return _mm512_fmadd_ps(a, b, sum); }
};

struct FreeF64x8 : F64x8 {
  static Vector fma(Vector a, Vector b, Vector sum) { return _mm512_fmadd_pd(a, b, sum); }
};

}  // namespace

constexpr Passes f32_passes = passes<F32x16, FreeF32x16>(f32_passes, f64_passes);
constexpr Passes f64_passes = passes<F64x8, FreeF64x8>(f32_passes, f64_passes);

}  // namespace tilemul::cpu::avx512

TILEMUL_END_TARGET

#endif
