// NEON's decoders, encoders and steps.
#ifdef __aarch64__

#include "cpu/isa/neon/vectors.hpp"

#include "cpu/kernels/passes/table.hpp"

namespace tilemul::cpu::neon {

constexpr Passes f32_passes = passes<F32x4>(f32_passes, f64_passes);
constexpr Passes f64_passes = passes<F64x2>(f32_passes, f64_passes);

}  // namespace tilemul::cpu::neon

#endif
