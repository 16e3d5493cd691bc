// NEON's kernels for narrow weights.
#ifdef __aarch64__

#include "cpu/isa/neon/vectors.hpp"

#include "cpu/kernels/word_table.hpp"

namespace tilemul::cpu::neon {
namespace {

// A panel is four vectors, which is wide enough for one row too.
consteval KernelList word_kernels() {
  constexpr Heights heights{4, 0, 0, 4};
  WordKernels<F32x4> list;
  list.add_narrow_floats<Heights{2, 0, 0, 2}>();
  list.add_halves<StepShapes{heights, heights, heights}, true>();
  return list;
}

}  // namespace

constexpr KernelTable words{F32x4::name, listed<word_kernels>, nullptr};

}  // namespace tilemul::cpu::neon

#endif
