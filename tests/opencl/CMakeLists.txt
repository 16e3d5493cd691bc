add_executable(opencl_conformance device.cpp frugal_test.cpp interface_test.cpp kernels_test.cpp)
target_link_libraries(opencl_conformance PRIVATE device_suite tilemul_khronos)
add_dependencies(opencl_conformance tilemul_opencl)
set_target_properties(opencl_conformance PROPERTIES BUILD_RPATH ${PROJECT_BINARY_DIR}/src)

add_library(opencl_persona MODULE persona.cpp)
target_include_directories(opencl_persona PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(opencl_persona PRIVATE DPAS_MODEL="${CMAKE_CURRENT_SOURCE_DIR}/dpas_model.cl")
target_link_libraries(opencl_persona PRIVATE tilemul_khronos ${CMAKE_DL_LIBS})
