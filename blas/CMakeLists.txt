# libtilemul_blas.
# It links the shared core, so a program that also calls tilemul itself has one pool of threads.
add_library(tilemul_blas SHARED gemm.cpp symbols.cpp)
add_library(tilemul::tilemul_blas ALIAS tilemul_blas)
# A tiny product notices each call on its way.
target_compile_options(tilemul_blas PRIVATE -fno-plt -fno-tree-slp-vectorize)
target_link_libraries(tilemul_blas PRIVATE tilemul)
set_target_properties(tilemul_blas PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      INSTALL_RPATH $ORIGIN)
tilemul_export_only(tilemul_blas exports.map)
