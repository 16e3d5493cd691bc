// AVX-512's kernels for narrow weights.
#ifdef __x86_64__

#include "cpu/isa/avx512/vectors.hpp"

TILEMUL_BEGIN_TARGET(TILEMUL_AVX512)
#include "cpu/isa/avx512/shapes.hpp"

namespace tilemul::cpu::avx512 {

constexpr KernelTable words{F32x16::name, listed<word_kernels<F32x16>>, nullptr};

}  // namespace tilemul::cpu::avx512

TILEMUL_END_TARGET

#endif
