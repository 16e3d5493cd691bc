// The light kernels for sm_90a, which only that architecture compiles.
#include "cuda/kernels/hopper_light.cuh"

#include <vector>

namespace tilemul::cuda {
namespace {

template <class Arithmetic, int Columns>
void add_width(std::vector<Kernel>& kernels, Math math) {
  for (const Cluster cluster : {Cluster{1, 1, 1},
                                {2, 1, 1},
                                {1, 2, 1},
                                {1, 1, 2},
                                {2, 1, 2},
                                {1, 2, 2},
                                {1, 1, 3},
                                {1, 1, 4},
                                {1, 1, 6},
                                {1, 1, 8}}) {
    for (const int warpgroups : {1, 2}) {
      for (const int resident : {1, 2}) {
        const Kernel kernel =
            hopper::light_kernel_of<Arithmetic, Columns>(math, warpgroups, cluster, resident);
        const bool has_registers =
            resident == 1 || warpgroups <= hopper::light_blocks<Arithmetic, Columns>;
        if (has_registers && kernel.stages > 2 &&
            kernel.shared_bytes <= shared_bytes_of_one(resident))
          kernels.push_back(kernel);
      }
    }
  }
}

template <class Arithmetic>
void add_shapes(std::vector<Kernel>& kernels, Math math) {
  add_width<Arithmetic, 64>(kernels, math);
  add_width<Arithmetic, 128>(kernels, math);
  // The sums of 8-bit floats take twice the registers.
  if constexpr (!std::is_same_v<Arithmetic, hopper::Float8s>) {
    add_width<Arithmetic, 192>(kernels, math);
    add_width<Arithmetic, 256>(kernels, math);
  }
}

}  // namespace

std::span<const Kernel> light_kernels() {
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
