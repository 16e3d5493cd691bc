// The kernels that multiply in f16 and bf16.
#include "cuda/kernels/dense.cuh"
#include "cuda/kernels/narrow.cuh"

namespace tilemul::cuda {

std::span<const Kernel> half_kernels() {
  static const std::array kernels{
      kernel_of<DenseLoop<TensorCores<Float16>, FewRows>>(Math::f16),
      kernel_of<DenseLoop<TensorCores<Float16>, Middling>>(Math::f16),
      kernel_of<DenseLoop<TensorCores<Float16>, Largest>>(Math::f16),
      kernel_of<NarrowLoop<Float16, 16>>(Math::f16),
      kernel_of<NarrowLoop<Float16, 64>>(Math::f16),
      kernel_of<DenseLoop<TensorCores<BFloat16>, FewRows>>(Math::bf16),
      kernel_of<DenseLoop<TensorCores<BFloat16>, Middling>>(Math::bf16),
      kernel_of<DenseLoop<TensorCores<BFloat16>, Largest>>(Math::bf16),
      kernel_of<NarrowLoop<BFloat16, 16>>(Math::bf16),
      kernel_of<NarrowLoop<BFloat16, 64>>(Math::bf16),
  };
  return kernels;
}

}  // namespace tilemul::cuda
