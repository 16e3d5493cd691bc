// AVX-512's float kernels and passes, on the model.
#include "cpu/isa/avx512/shapes.hpp"
#include "cpu/kernels/passes/table.hpp"
#include "models/lanes.hpp"
#include "models/sets.hpp"

namespace tilemul::test::model {
namespace {

extern const cpu::Passes f64_passes;
constexpr cpu::Passes f32_passes = cpu::passes<F32<16>>(f32_passes, f64_passes);
constexpr cpu::Passes f64_passes = cpu::passes<F64<8>>(f32_passes, f64_passes);

}  // namespace

constexpr cpu::Isa avx512{
    F32<16>::name, cpu::kernel_set<F32<16>, cpu::avx512::float_shapes>(f32_passes, &avx512_words),
    cpu::kernel_set<F64<8>, cpu::avx512::float_shapes>(f64_passes)};

}  // namespace tilemul::test::model
