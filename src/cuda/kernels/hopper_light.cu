// The light kernels for sm_90a, which only that architecture compiles.
#include "cuda/kernels/hopper_light.cuh"

#include <vector>

#include "cuda/kernels/hopper_table.cuh"

namespace tilemul::cuda {
namespace {

constexpr std::array clusters{
    Cluster{1, 1, 1}, Cluster{2, 1, 1}, Cluster{1, 2, 1}, Cluster{2, 2, 1},
    Cluster{4, 1, 1}, Cluster{1, 4, 1}, Cluster{4, 2, 1}, Cluster{2, 4, 1},
    Cluster{1, 1, 2}, Cluster{2, 1, 2}, Cluster{1, 2, 2}, Cluster{2, 2, 2},
    Cluster{1, 1, 3}, Cluster{1, 1, 4}, Cluster{1, 2, 4}, Cluster{1, 1, 8}};

template <class Arithmetic, int Columns>
void add_width(std::vector<Kernel>& kernels, Math math) {
  const auto add = [&](int warpgroups, int columns, Cluster cluster, int resident) {
    const Kernel kernel =
        hopper::light_kernel_of<Arithmetic, Columns>(math, warpgroups, columns, cluster, resident);
    if (kernel.stages > 2 && kernel.shared_bytes <= shared_bytes_of_one(resident) &&
        (resident == 2 || kernel.shared_bytes > shared_bytes_of_one(2)))
      kernels.push_back(kernel);
  };
  for (const Cluster cluster : clusters) {
    hopper::for_each_block<Columns>(math, [&](int warpgroups, int columns) {
      add(warpgroups, columns, cluster, 1);
      if (warpgroups <= hopper::light_blocks<Arithmetic, Columns>)
        add(warpgroups, columns, cluster, 2);
    });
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
  static const std::vector<Kernel>& kernels =
      hopper::table_of([]<class Arithmetic>(Arithmetic, std::vector<Kernel>& all, Math math) {
        add_shapes<Arithmetic>(all, math);
      });
  return kernels;
}

}  // namespace tilemul::cuda
