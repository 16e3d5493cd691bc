// AVX2's kernels for narrow weights.
#ifdef __x86_64__

#include "cpu/isa/avx2/vectors.hpp"

TILEMUL_BEGIN_TARGET(TILEMUL_AVX2)
#include "cpu/isa/avx2/shapes.hpp"

namespace tilemul::cpu::avx2 {

constexpr KernelTable words{F32x8::name, listed<word_kernels<F32x8>>, nullptr};

}  // namespace tilemul::cpu::avx2

TILEMUL_END_TARGET

#endif
