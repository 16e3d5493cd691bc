# The scaling model is also linked into the tests.
add_library(tilemul_scaling STATIC scaling/replay.cpp)
target_include_directories(tilemul_scaling PUBLIC .)
target_link_libraries(tilemul_scaling PUBLIC tilemul_internals)

if(NOT TILEMUL_BUILD_BENCH)
  return()
endif()

add_executable(scaling_model scaling/main.cpp)
target_link_libraries(scaling_model PRIVATE tilemul_scaling)

add_executable(plans plans.cpp)
target_compile_definitions(plans PRIVATE TILEMUL_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases.csv")
target_link_libraries(plans PRIVATE tilemul_internals)

add_executable(ceilings ceilings.cpp)
target_compile_options(ceilings PRIVATE -march=native -ffp-contract=fast)
target_link_libraries(ceilings PRIVATE tilemul::tilemul)

foreach(program cliffs formats tile_kernel)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE tilemul::tilemul)
endforeach()

target_compile_options(tile_kernel PRIVATE -march=native)

find_library(CLBLAST_LIBRARY clblast)
if(tilemul_has_opencl AND CLBLAST_LIBRARY)
  add_executable(opencl_race opencl/race.cpp)
  target_include_directories(opencl_race PRIVATE . ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(opencl_race PRIVATE tilemul::tilemul tilemul_khronos ${CLBLAST_LIBRARY})
  add_dependencies(opencl_race tilemul_opencl)
endif()

# Each contender is a program of its own, so that no two libraries share a process.
add_library(harness STATIC contenders/harness.cpp)
target_include_directories(harness PUBLIC .)
target_link_libraries(harness PUBLIC tilemul::tilemul)

add_executable(contender_tilemul contenders/tilemul.cpp)
target_link_libraries(contender_tilemul PRIVATE harness)

set(TILEMUL_PEERS_DIR "" CACHE PATH "Where `python -m race.peers` put the peers")

# Builds the program if its peer is installed; the race reports it as missing otherwise.
function(add_with_peer program name source)
  set(prefix ${TILEMUL_PEERS_DIR}/${name})
  if(NOT EXISTS ${prefix}/installed)
    return()
  endif()
  add_executable(${program} ${source})
  target_include_directories(${program} SYSTEM PRIVATE ${prefix}/include)
  target_link_directories(${program} PRIVATE ${prefix}/lib)
  # A peer brings its own, newer C++ and OpenMP runtimes, which the loader must find first.
  target_link_options(${program} PRIVATE
                      LINKER:--no-as-needed,--allow-shlib-undefined,--disable-new-dtags)
  target_link_libraries(${program} PRIVATE harness ${ARGN} ${CMAKE_DL_LIBS})
  set(private_glibc ${prefix}/x86_64-conda-linux-gnu/sysroot/lib64)
  if(EXISTS ${private_glibc})
    target_link_options(${program} PRIVATE
      LINKER:--dynamic-linker,${private_glibc}/ld-linux-x86-64.so.2,-rpath,${private_glibc})
  endif()
endfunction()

function(add_peer name source)
  add_with_peer(contender_${name} ${name} contenders/${source} ${ARGN})
endfunction()

# One object serves every BLAS, since it finds their routines by name.
add_library(blas_caller OBJECT contenders/blas.cpp)
target_compile_options(blas_caller PRIVATE -march=native -fno-trapping-math -fopenmp)
target_link_options(blas_caller INTERFACE -fopenmp)
target_link_libraries(blas_caller PUBLIC harness)
add_with_peer(contender_openblas openblas "" blas_caller -l:libopenblas.so.0)
add_with_peer(contender_blis blis "" blas_caller blis)
add_with_peer(contender_mkl mkl "" blas_caller mkl_rt)
if(TARGET tilemul_blas)
  add_executable(contender_tilemul_blas)
  target_link_options(contender_tilemul_blas PRIVATE LINKER:--no-as-needed)
  target_link_libraries(contender_tilemul_blas PRIVATE blas_caller tilemul_blas ${CMAKE_DL_LIBS})
endif()
# It needs no header of MKL's, so the linter has its flags even without that.
add_library(mkl_jit_caller OBJECT contenders/mkl_jit.cpp)
target_link_libraries(mkl_jit_caller PUBLIC harness)
add_with_peer(contender_mkl_jit mkl "" mkl_jit_caller mkl_rt)
add_peer(onednn onednn.cpp dnnl)
add_peer(libxsmm libxsmm.cpp xsmm)
add_peer(ggml ggml.cpp ggml-cpu ggml-base)
add_with_peer(libxsmm_brgemm libxsmm libxsmm_brgemm.cpp xsmm)
