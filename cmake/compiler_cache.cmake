# Compiles through ccache, if it is installed and no other launcher is set.
option(TILEMUL_COMPILER_CACHE "Compile through ccache, if it is found" ${PROJECT_IS_TOP_LEVEL})
find_program(TILEMUL_CCACHE ccache)
if(NOT TILEMUL_COMPILER_CACHE OR NOT TILEMUL_CCACHE OR CMAKE_CXX_COMPILER_LAUNCHER)
  return()
endif()

# With paths made relative, every checkout and every preset with the same flags share their objects.
set(launcher env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1)
# This lets it cache what uses a precompiled header. clang rejects one whose sources have new dates.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND launcher CCACHE_SLOPPINESS=pch_defines,time_macros)
endif()
foreach(language C CXX CUDA)
  set(CMAKE_${language}_COMPILER_LAUNCHER ${launcher} ${TILEMUL_CCACHE})
endforeach()
