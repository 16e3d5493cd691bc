# Looks for OpenCL's loader and the Khronos C++ bindings, and sets `tilemul_has_opencl`.
set(tilemul_has_opencl OFF)
if(NOT TILEMUL_BUILD_OPENCL OR TILEMUL_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()

find_package(OpenCL QUIET)
find_path(OPENCL_BINDINGS_DIR CL/opencl.hpp HINTS ${OpenCL_INCLUDE_DIRS})
if(NOT OpenCL_FOUND OR NOT OPENCL_BINDINGS_DIR)
  message(STATUS "OpenCL or its C++ bindings were not found, so the OpenCL back end is left out")
  return()
endif()

add_library(tilemul_khronos INTERFACE)
target_include_directories(tilemul_khronos SYSTEM INTERFACE ${OPENCL_BINDINGS_DIR})
target_link_libraries(tilemul_khronos INTERFACE OpenCL::OpenCL)
set(tilemul_has_opencl ON)
