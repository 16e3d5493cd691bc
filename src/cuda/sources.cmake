# The back end's sources, which the tests also build against their emulator.
set(tilemul_cuda_host_sources
  ../backend/description.cpp
  allocation.cpp
  backend.cpp
  cost.cpp
  gpu.cpp
  host_copies.cpp
  launch.cpp
  operands.cpp
  output.cpp
  ranking.cpp
  recipe.cpp
  tma.cpp
  workspace.cpp)
set(tilemul_cuda_kernel_sources kernels/halves.cu kernels/others.cu kernels/passes.cu kernels/thin.cu)
set(tilemul_cuda_hopper_sources kernels/hopper.cu kernels/hopper_light.cu)
list(TRANSFORM tilemul_cuda_host_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
list(TRANSFORM tilemul_cuda_hopper_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
list(TRANSFORM tilemul_cuda_kernel_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
