// AVX2's kernels for wide floats.
#ifdef __x86_64__

#include "cpu/isa/avx2/vectors.hpp"

TILEMUL_BEGIN_TARGET(TILEMUL_AVX2)
#include "cpu/kernels/float_table.hpp"

namespace tilemul::cpu {
namespace {

using avx2::F32x8;
using avx2::F64x4;

// Twelve sums leave four registers for operands; decoding and transposing take four more.
constexpr Heights undecoded{8, 6, 4, 3, 0, 0, 0, 1};
constexpr Heights decoding{4, 4, 0, 2, 0, 0, 0, 1};
constexpr Heights transposing{8, 1};
constexpr Heights decoding_and_transposing{4, 1};
constexpr Heights one_row{1};
constexpr Heights dotting{4};

constexpr std::array f32_kernels{
    floats<F32x8, Access::rows, Encoding::f32, undecoded>(),
    floats<F32x8, Access::rows, Encoding::f16, decoding>(),
    floats<F32x8, Access::rows, Encoding::bf16, decoding>(),
    floats<F32x8, Access::rows, Encoding::tf32, decoding>(),
    floats<F32x8, Access::pairs, Encoding::bf16, decoding>(),
    floats<F32x8, Access::columns, Encoding::f32, transposing>(),
    floats<F32x8, Access::columns, Encoding::f16, decoding_and_transposing>(),
    floats<F32x8, Access::columns, Encoding::bf16, decoding_and_transposing>(),
    floats<F32x8, Access::columns, Encoding::tf32, decoding_and_transposing>(),
    floats<F32x8, Access::chunks, Encoding::f32, one_row>(),
    floats<F32x8, Access::chunks, Encoding::f16, one_row>(),
    floats<F32x8, Access::chunks, Encoding::bf16, one_row>(),
    floats<F32x8, Access::dot, Encoding::f32, dotting>(),
    floats<F32x8, Access::dot, Encoding::f16, dotting>(),
    floats<F32x8, Access::dot, Encoding::bf16, dotting>(),
};

constexpr std::array f64_kernels{
    floats<F64x4, Access::rows, Encoding::f64, undecoded>(),
    floats<F64x4, Access::columns, Encoding::f64, transposing>(),
    floats<F64x4, Access::chunks, Encoding::f64, one_row>(),
    floats<F64x4, Access::dot, Encoding::f64, dotting>(),
};

}  // namespace

constexpr Isa avx2_isa{
    F32x8::name,
    kernel_set<F32x8, listed<with_wideners<F32x8, f32_kernels>>>(avx2::f32_passes, &avx2::words),
    kernel_set<F64x4, f64_kernels>(avx2::f64_passes)};

}  // namespace tilemul::cpu

TILEMUL_END_TARGET

#endif
