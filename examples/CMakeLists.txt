add_executable(example_linear_layer linear_layer.cpp)
target_link_libraries(example_linear_layer PRIVATE tilemul::tilemul)

add_executable(demo_files demo_files.cpp)
target_link_libraries(demo_files PRIVATE tilemul_io)
