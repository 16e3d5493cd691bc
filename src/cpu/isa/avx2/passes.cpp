// AVX2's decoders, encoders and steps.
#ifdef __x86_64__

#include "cpu/isa/avx2/vectors.hpp"

TILEMUL_BEGIN_TARGET(TILEMUL_AVX2)
#include "cpu/kernels/passes/table.hpp"

namespace tilemul::cpu::avx2 {
namespace {

/// Outside the kernels the compiler does better when it chooses the form of each FMA.
struct FreeF32x8 : F32x8 {
  static Vector fma(Vector a, Vector b, Vector sum) { return _mm256_fmadd_ps(a, b, sum); }
};

struct FreeF64x4 : F64x4 {
  static Vector fma(Vector a, Vector b, Vector sum) { return _mm256_fmadd_pd(a, b, sum); }
};

}  // namespace

constexpr Passes f32_passes = passes<F32x8, FreeF32x8>(f32_passes, f64_passes);
constexpr Passes f64_passes = passes<F64x4, FreeF64x4>(f32_passes, f64_passes);

}  // namespace tilemul::cpu::avx2

TILEMUL_END_TARGET

#endif
