# Defines tilemul::tilemul (shared), tilemul::tilemul_static and tilemul::tilemul_blas.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/tilemul-targets.cmake)
