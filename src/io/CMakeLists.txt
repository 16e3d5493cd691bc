# Tensor files, for the command line. Not part of the core library.
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
# Debian's CMake package for libzip fails unless its command-line tools are installed too.
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)

add_library(tilemul_io STATIC
  array.cpp
  catalog.cpp
  checkpoint.cpp
  file_format.cpp
  foreign_formats.cpp
  input_file.cpp
  npy.cpp
  npz.cpp
  operand.cpp
  operand_spec.cpp
  output.cpp
  output_file.cpp
  safetensors.cpp
  stored_tensor.cpp
  zip.cpp)
target_include_directories(tilemul_io PUBLIC ..)
target_link_libraries(tilemul_io PUBLIC tilemul::tilemul_static fmt::fmt-header-only
                                 PRIVATE nlohmann_json::nlohmann_json ${LIBZIP_LIBRARY})
target_include_directories(tilemul_io SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIR})
# clang blames us for a deprecated call inside the stable_sort of libstdc++ 12.
target_compile_options(tilemul_io PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
