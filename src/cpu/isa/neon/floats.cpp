// NEON's kernels for wide floats.
#ifdef __aarch64__

#include "cpu/isa/neon/vectors.hpp"

#include "cpu/kernels/float_table.hpp"

namespace tilemul::cpu {
namespace {

using neon::F32x4;
using neon::F64x2;

// 24 sums leave eight registers for operands. A packed panel of f64 is eight vectors wide.
constexpr Heights undecoded{8, 8, 0, 6, 0, 0, 0, 2};
constexpr Heights decoding{4, 0, 0, 4, 0, 0, 0, 1};
constexpr Heights transposing{8, 4};
constexpr Heights decoding_and_transposing{4, 2};
constexpr Heights one_row{1};
constexpr Heights dotting{4};

constexpr std::array f32_kernels{
    floats<F32x4, Access::rows, Encoding::f32, undecoded>(),
    floats<F32x4, Access::rows, Encoding::f16, decoding>(),
    floats<F32x4, Access::rows, Encoding::bf16, decoding>(),
    floats<F32x4, Access::pairs, Encoding::bf16, decoding>(),
    floats<F32x4, Access::columns, Encoding::f32, transposing>(),
    floats<F32x4, Access::columns, Encoding::f16, decoding_and_transposing>(),
    floats<F32x4, Access::columns, Encoding::bf16, decoding_and_transposing>(),
    floats<F32x4, Access::chunks, Encoding::f32, one_row>(),
    floats<F32x4, Access::chunks, Encoding::f16, one_row>(),
    floats<F32x4, Access::chunks, Encoding::bf16, one_row>(),
    floats<F32x4, Access::dot, Encoding::f32, dotting>(),
    floats<F32x4, Access::dot, Encoding::f16, dotting>(),
    floats<F32x4, Access::dot, Encoding::bf16, dotting>(),
};

constexpr std::array f64_kernels{
    floats<F64x2, Access::rows, Encoding::f64, undecoded>(),
    floats<F64x2, Access::columns, Encoding::f64, decoding_and_transposing>(),
    floats<F64x2, Access::dot, Encoding::f64, dotting>(),
};

}  // namespace

constexpr Isa neon_isa{
    F32x4::name,
    kernel_set<F32x4, listed<with_wideners<F32x4, f32_kernels>>>(neon::f32_passes, &neon::words),
    kernel_set<F64x2, f64_kernels>(neon::f64_passes)};

}  // namespace tilemul::cpu

#endif
