# The CUDA back end and the tile API: on a device, which needs only the toolkit, and on the emulator.
set_property(DIRECTORY PROPERTY LABELS cuda)
set(tests ${PROJECT_SOURCE_DIR}/tests)
set(conformance_sources device.cpp hopper_test.cpp interface_test.cpp kernels_test.cpp)
list(TRANSFORM conformance_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)

function(add_conformance name runtime)
  add_executable(${name} ${conformance_sources})
  target_link_libraries(${name} PRIVATE device_suite ${runtime})
endfunction()

if(tilemul_has_cuda)
  add_subdirectory(on_device)
endif()
if(TILEMUL_BUILD_TESTS)
  add_subdirectory(emulator)
endif()
