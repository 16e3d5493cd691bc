# Defines tilemul::tilemul (shared) and tilemul::tilemul_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/tilemul-targets.cmake)
