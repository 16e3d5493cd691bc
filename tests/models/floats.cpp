// AVX-512's float kernels and passes, on the model.
#include "cpu/isa/avx512/shapes.hpp"
#include "cpu/kernels/passes/table.hpp"
#include "models/lanes.hpp"
#include "models/sets.hpp"

namespace tilemul::test::model {
namespace {

using cpu::avx512::fma_rate;
constexpr std::string_view name = "model_of_avx512";

extern const cpu::Passes f64_passes;
constexpr cpu::Passes f32_passes = cpu::passes<F32<16>>(f32_passes, f64_passes);
constexpr cpu::Passes f64_passes = cpu::passes<F64<8>>(f32_passes, f64_passes);

}  // namespace

constexpr cpu::Isa avx512{
    name,
    cpu::kernel_set<F32<16>, cpu::avx512::f32_families<F32<16>>>(name, fma_rate, f32_passes,
                                                                 &avx512_panels),
    cpu::kernel_set<F64<8>, cpu::avx512::f64_families<F64<8>>>(name, fma_rate, f64_passes)};

}  // namespace tilemul::test::model
