# Tensor files, for the command line. Not part of the core library.
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

add_library(tilemul_io STATIC
  array.cpp
  input_file.cpp
  npy.cpp
  operand.cpp
  operand_spec.cpp
  output_file.cpp
  safetensors.cpp)
target_include_directories(tilemul_io PUBLIC ..)
target_link_libraries(tilemul_io PUBLIC tilemul::tilemul_static fmt::fmt-header-only
                                 PRIVATE nlohmann_json::nlohmann_json)
# clang blames us for a deprecated call inside the stable_sort of libstdc++ 12.
target_compile_options(tilemul_io PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
