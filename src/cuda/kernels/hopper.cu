// The kernels for sm_90a, which only that architecture compiles.
#include <vector>

#include "cuda/kernels/hopper.cuh"

namespace tilemul::cuda {
namespace {

/// The widest tile needs the fewest reads, and the narrowest makes the most tiles of a small
/// product.
template <class Arithmetic>
void add_shapes(std::vector<Kernel>& kernels, Math math) {
  for (const int cluster : {1, 2}) {
    // 8-bit floats have two sets of sums, for which the widest tile has no room.
    if constexpr (!std::is_same_v<Arithmetic, hopper::Float8s>)
      kernels.push_back(hopper::kernel_of<Arithmetic, 256>(math, cluster));
    kernels.push_back(hopper::kernel_of<Arithmetic, 128>(math, cluster));
  }
  kernels.push_back(hopper::kernel_of<Arithmetic, 64>(math, 1));
}

}  // namespace

std::span<const Kernel> hopper_kernels() {
  static const std::vector<Kernel>& kernels = *new std::vector([] {
    std::vector<Kernel> all;
    for (const Math math : {Math::f16, Math::bf16, Math::tf32})
      add_shapes<hopper::Floats>(all, math);
    add_shapes<hopper::Bytes>(all, Math::bytes);
    add_shapes<hopper::Float8s>(all, Math::float8);
    return all;
  }());
  return kernels;
}

}  // namespace tilemul::cuda
