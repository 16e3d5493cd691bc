// AVX-512's float kernels and passes, on the model.
#include "cpu/isa/avx512/shapes.hpp"
#include "models/lanes.hpp"
#include "models/sets.hpp"

namespace tilemul::test::model {

constexpr cpu::Isa avx512 =
    cpu::isa_of<F32<16>, F64<8>, cpu::avx512::float_shapes, cpu::avx512::f64_shapes>(avx512_words);

}  // namespace tilemul::test::model
