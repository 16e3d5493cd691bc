# libtilemul_cuda, which the core loads when a product asks for a CUDA device.
include(sources.cmake)

# The program that times every plan links these objects too.
add_library(tilemul_cuda_objects OBJECT ${tilemul_cuda_host_sources} ${tilemul_cuda_kernel_sources})
target_link_libraries(tilemul_cuda_objects PUBLIC CUDA::cudart_static)
add_library(tilemul_cuda MODULE)
set(targets tilemul_cuda_objects)
# No other architecture has these kernels' instructions.
if(CMAKE_CUDA_ARCHITECTURES MATCHES "90a")
  add_library(tilemul_hopper OBJECT ${tilemul_cuda_hopper_sources})
  set_target_properties(tilemul_hopper PROPERTIES CUDA_ARCHITECTURES 90a-real UNITY_BUILD OFF)
  target_link_libraries(tilemul_cuda_objects INTERFACE $<TARGET_OBJECTS:tilemul_hopper>)
  target_compile_definitions(tilemul_cuda_objects PRIVATE TILEMUL_HAS_HOPPER)
  list(APPEND targets tilemul_hopper)
endif()
foreach(target ${targets})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ..)
  target_compile_definitions(${target} PRIVATE TILEMUL_VERSION="${PROJECT_VERSION}")
  # The scheduler is constexpr code of the host's. The epilogue's roundings are each its own.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--fmad=false;${tilemul_cuda_compression};--threads=0>")
endforeach()
set_source_files_properties(${tilemul_cuda_kernel_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(tilemul_cuda PRIVATE tilemul_cuda_objects)
target_link_options(tilemul_cuda PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)
tilemul_export_only(tilemul_cuda ../backend/exports.map)
set_target_properties(tilemul_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/src)
