foreach(example convolution linear_layer quantized_layer)
  add_executable(example_${example} ${example}.cpp)
  target_link_libraries(example_${example} PRIVATE tilemul::tilemul)
endforeach()

# The tile API needs only its headers.
add_executable(example_tile_layouts tile_layouts.cpp)
target_include_directories(example_tile_layouts PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(example_tile_layouts PRIVATE Threads::Threads)

add_executable(demo_files demo_files.cpp)
target_link_libraries(demo_files PRIVATE tilemul_io)
