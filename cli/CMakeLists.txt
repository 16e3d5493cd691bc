find_package(CLI11 2.1 REQUIRED)

add_executable(tilemul_cli bench.cpp convert.cpp flags.cpp info.cpp main.cpp pack.cpp run.cpp)
target_link_libraries(tilemul_cli PRIVATE tilemul_io CLI11::CLI11)
set_target_properties(tilemul_cli PROPERTIES OUTPUT_NAME tilemul
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
