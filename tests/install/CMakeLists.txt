# A project that uses the installed package, both shared and static.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)
find_package(tilemul 0.1 REQUIRED)
foreach(library tilemul tilemul_static)
  add_executable(with_${library} ../../examples/linear_layer.cpp)
  target_link_libraries(with_${library} PRIVATE tilemul::${library})
endforeach()
