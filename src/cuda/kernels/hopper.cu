// The kernels for sm_90a, which only that architecture compiles.
#include <vector>

#include "cuda/kernels/hopper.cuh"
#include "cuda/kernels/hopper_table.cuh"

namespace tilemul::cuda {
namespace {

/// The blocks that one function takes.
template <class Arithmetic, int Columns>
void add_widths(std::vector<Kernel>& kernels, Math math) {
  for (const Cluster cluster :
       {Cluster{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}, {4, 2}, {2, 4}}) {
    hopper::for_each_block<Columns>(math, [&](int warpgroups, int columns) {
      kernels.push_back(hopper::kernel_of<Arithmetic, Columns>(math, warpgroups, columns, cluster));
    });
  }
}

/// The widest tiles and the clusters need the fewest reads, and the many widths let the tiles come
/// out even with the multiprocessors.
template <class Arithmetic>
void add_shapes(std::vector<Kernel>& kernels, Math math) {
  add_widths<Arithmetic, 256>(kernels, math);
  add_widths<Arithmetic, 192>(kernels, math);
  add_widths<Arithmetic, 128>(kernels, math);
  add_widths<Arithmetic, 64>(kernels, math);
}

}  // namespace

std::span<const Kernel> hopper_kernels() {
  static const std::vector<Kernel>& kernels =
      hopper::table_of([]<class Arithmetic>(Arithmetic, std::vector<Kernel>& all, Math math) {
        add_shapes<Arithmetic>(all, math);
      });
  return kernels;
}

}  // namespace tilemul::cuda
