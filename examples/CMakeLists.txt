foreach(example convolution hat_tests linear_layer quantized_layer)
  add_executable(example_${example} ${example}.cpp)
  target_link_libraries(example_${example} PRIVATE tilemul::tilemul)
endforeach()

add_executable(demo_files demo_files.cpp)
target_link_libraries(demo_files PRIVATE tilemul_io)
