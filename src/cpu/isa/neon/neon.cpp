// What every 64-bit Arm runs.
#ifdef __aarch64__

#include "cpu/isa/neon/vectors.hpp"

#include "cpu/kernels/float_table.hpp"
#include "cpu/kernels/word_table.hpp"

namespace tilemul::cpu::neon {

// 24 sums leave eight registers for operands. A packed panel of f64 is eight vectors wide.
constexpr FloatShapes f32_shapes{.undecoded = {8, 8, 0, 6, 0, 0, 0, 2},
                                 .decoding = {4, 0, 0, 4, 0, 0, 0, 1},
                                 .transposing = {8, 4},
                                 .decoding_and_transposing = {4, 2},
                                 .dotting = {4}};
constexpr FloatShapes f64_shapes{
    .undecoded = f32_shapes.undecoded, .transposing = {4, 2}, .dotting = {4}};
// A panel is four vectors, which is wide enough for one row too.
constexpr Heights panel{4, 0, 0, 4};
constexpr WordShapes word_shapes{.narrow_floats = {2, 0, 0, 2}, .halves = {panel, panel, panel}};

constexpr KernelTable words = word_table<F32x4, word_shapes>(nullptr);

}  // namespace tilemul::cpu::neon

constexpr tilemul::cpu::Isa tilemul::cpu::neon_isa =
    isa_of<neon::F32x4, neon::F64x2, neon::f32_shapes, neon::f64_shapes>(neon::words);

#endif
