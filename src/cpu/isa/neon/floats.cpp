// NEON's kernels for wide floats.
#ifdef __aarch64__

#include "cpu/isa/neon/vectors.hpp"

#include "cpu/kernels/table.hpp"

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

constexpr std::array f32_families{
    family<F32x4, Access::rows, Encoding::f32, undecoded>(),
    family<F32x4, Access::rows, Encoding::f16, decoding>(),
    family<F32x4, Access::rows, Encoding::bf16, decoding>(),
    family<F32x4, Access::pairs, Encoding::bf16, decoding>(),
    family<F32x4, Access::columns, Encoding::f32, transposing>(),
    family<F32x4, Access::columns, Encoding::f16, decoding_and_transposing>(),
    family<F32x4, Access::columns, Encoding::bf16, decoding_and_transposing>(),
    family<F32x4, Access::chunks, Encoding::f32, one_row>(),
    family<F32x4, Access::chunks, Encoding::f16, one_row>(),
    family<F32x4, Access::chunks, Encoding::bf16, one_row>(),
    family<F32x4, Access::dot, Encoding::f32, dotting>(),
    family<F32x4, Access::dot, Encoding::f16, dotting>(),
    family<F32x4, Access::dot, Encoding::bf16, dotting>(),
};

constexpr std::array f64_families{
    family<F64x2, Access::rows, Encoding::f64, undecoded>(),
    family<F64x2, Access::columns, Encoding::f64, decoding_and_transposing>(),
    family<F64x2, Access::dot, Encoding::f64, dotting>(),
};

}  // namespace

constexpr Isa neon_isa{
    F32x4::name,
    kernel_set<F32x4, f32_families>(F32x4::name, neon::fma_rate, neon::f32_passes, &neon::panels),
    kernel_set<F64x2, f64_families>(F32x4::name, neon::fma_rate, neon::f64_passes)};

}  // namespace tilemul::cpu

#endif
