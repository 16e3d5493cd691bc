// AVX2's kernels for wide floats.
#ifdef __x86_64__

#include "cpu/isa/avx2/vectors.hpp"

TILEMUL_BEGIN_TARGET(TILEMUL_AVX2)
#include "cpu/kernels/table.hpp"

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

constexpr std::array f32_families{
    family<F32x8, Access::rows, Encoding::f32, undecoded>(),
    family<F32x8, Access::rows, Encoding::f16, decoding>(),
    family<F32x8, Access::rows, Encoding::bf16, decoding>(),
    family<F32x8, Access::rows, Encoding::tf32, decoding>(),
    family<F32x8, Access::pairs, Encoding::bf16, decoding>(),
    family<F32x8, Access::columns, Encoding::f32, transposing>(),
    family<F32x8, Access::columns, Encoding::f16, decoding_and_transposing>(),
    family<F32x8, Access::columns, Encoding::bf16, decoding_and_transposing>(),
    family<F32x8, Access::columns, Encoding::tf32, decoding_and_transposing>(),
    family<F32x8, Access::chunks, Encoding::f32, one_row>(),
    family<F32x8, Access::chunks, Encoding::f16, one_row>(),
    family<F32x8, Access::chunks, Encoding::bf16, one_row>(),
    family<F32x8, Access::dot, Encoding::f32, dotting>(),
    family<F32x8, Access::dot, Encoding::f16, dotting>(),
    family<F32x8, Access::dot, Encoding::bf16, dotting>(),
};

constexpr std::array f64_families{
    family<F64x4, Access::rows, Encoding::f64, undecoded>(),
    family<F64x4, Access::columns, Encoding::f64, transposing>(),
    family<F64x4, Access::chunks, Encoding::f64, one_row>(),
    family<F64x4, Access::dot, Encoding::f64, dotting>(),
};

}  // namespace

constexpr Isa avx2_isa{
    F32x8::name,
    kernel_set<F32x8, f32_families>(F32x8::name, avx2::fma_rate, avx2::f32_passes, &avx2::panels),
    kernel_set<F64x4, f64_families>(F32x8::name, avx2::fma_rate, avx2::f64_passes)};

}  // namespace tilemul::cpu

TILEMUL_END_TARGET

#endif
