// The kernels that multiply bytes, tf32, f32 and f64.
#include "cuda/kernels/dense.cuh"

namespace tilemul::cuda {

std::span<const Kernel> other_kernels() {
  static const std::array kernels{
      kernel_of<ByteLoop<FewRows>>(Math::bytes),
      kernel_of<ByteLoop<Middling>>(Math::bytes),
      kernel_of<ByteLoop<Largest>>(Math::bytes),
      kernel_of<DenseLoop<TensorCores<tile::Tf32>, FewRows>>(Math::tf32),
      kernel_of<DenseLoop<TensorCores<tile::Tf32>, Middling>>(Math::tf32),
      kernel_of<DenseLoop<TensorCores<tile::Tf32>, Largest>>(Math::tf32),
      kernel_of<DenseLoop<Singles, FewRows>>(Math::f32),
      kernel_of<DenseLoop<Singles, ForSingles>>(Math::f32),
      kernel_of<DenseLoop<Doubles, FewRows>>(Math::f64),
      kernel_of<DenseLoop<Doubles, ForDoubles>>(Math::f64),
  };
  return kernels;
}

}  // namespace tilemul::cuda
