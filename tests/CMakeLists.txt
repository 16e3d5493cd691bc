# The tests of the CPU, the command line, BLAS and Python.
if(CMAKE_CROSSCOMPILING)
  # Debian has GoogleTest's source, where another architecture's library would need multiarch.
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
  foreach(library gtest gmock)
    target_compile_options(${library} PRIVATE -w -O0)
    get_target_property(folders ${library} INTERFACE_INCLUDE_DIRECTORIES)
    set_target_properties(${library} PROPERTIES INTERFACE_SYSTEM_INCLUDE_DIRECTORIES "${folders}")
  endforeach()
else()
  find_package(GTest REQUIRED)
endif()

add_executable(tilemul_tests
  api/brgemm_test.cpp
  api/c_interface_test.cpp
  api/errors_test.cpp
  api/float_faults_test.cpp
  api/integer_faults_test.cpp
  api/matmul_test.cpp
  api/memory_test.cpp
  api/packed_file_test.cpp
  api/recent_plans_test.cpp
  api/recent_products_test.cpp
  api/thread_faults_test.cpp
  cpu/finish/in_kernel_test.cpp
  cpu/finish/subnormals_test.cpp
  cpu/finish/transposed_output_test.cpp
  cpu/isa/sets_test.cpp
  cpu/kernels/bf16_dots_test.cpp
  cpu/kernels/codecs_test.cpp
  cpu/kernels/kernel_table_test.cpp
  cpu/kernels/narrow_shapes_test.cpp
  cpu/kernels/whole_blocks_test.cpp
  cpu/machine/machine_test.cpp
  cpu/machine/tuning_test.cpp
  cpu/ops/convert_test.cpp
  cpu/ops/quantize_test.cpp
  cpu/plan/expected_plans_test.cpp
  cpu/plan/plan_test.cpp
  cpu/run/conformance_test.cpp
  cpu/run/grouped_test.cpp
  cpu/run/portable_hash_test.cpp
  cpu/run/quantized_conformance_test.cpp
  cpu/run/slabs_test.cpp
  cpu/run/walks_test.cpp
  cpu/runtime/cpu_count_test.cpp
  cpu/runtime/executors_test.cpp
  cpu/runtime/hand_over_test.cpp
  cpu/stage/pack_test.cpp
  cpu/stage/segments_test.cpp
  explain/target_test.cpp
  format/post_op_math_test.cpp
  format/scalar_test.cpp
  format/view_test.cpp
  problem/overlap_test.cpp
  reference/reference_test.cpp
  released/corpus.cpp
  released/hashes_test.cpp
  support/drawer.cpp
  support/isas.cpp
  support/main.cpp
  support/product.cpp
  support/tensor.cpp
  tile/elements_test.cpp
  verify/check_test.cpp)
target_include_directories(tilemul_tests PRIVATE .)
target_link_libraries(tilemul_tests PRIVATE tilemul_scaling GTest::gmock)
target_compile_definitions(tilemul_tests PRIVATE TILEMUL_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
# The tests' own code is long and their time is spent in the library.
target_compile_options(tilemul_tests PRIVATE -O1)
target_precompile_headers(tilemul_tests PRIVATE <gmock/gmock.h> <filesystem> <random>)

# Guard pages watch over the lane models, which a sanitizer would make too slow.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND NOT TILEMUL_SANITIZE)
  add_library(tilemul_models OBJECT models/arithmetic.cpp models/floats.cpp models/words.cpp)
  target_include_directories(tilemul_models PRIVATE .)
  target_link_libraries(tilemul_models PRIVATE tilemul_internals)
  target_compile_definitions(tilemul_models INTERFACE TILEMUL_LANE_MODELS)
  # They view one vector as lanes of several types. Unrolled, they would take minutes to compile.
  target_compile_options(tilemul_models PRIVATE -fno-strict-aliasing)
  set_source_files_properties(models/floats.cpp models/words.cpp PROPERTIES COMPILE_OPTIONS -O0)
  set_target_properties(tilemul_models PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(tilemul_tests PRIVATE tilemul_models)
endif()

# The tile API has only headers, so what it runs on depends on the flags of the program.
function(add_tile_test name)
  add_executable(${name} tile/tile_test.cpp)
  target_include_directories(${name} PRIVATE . ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${name} PRIVATE -O1 ${ARGN})
  target_link_libraries(${name} PRIVATE Threads::Threads)
  add_test(NAME ${name} COMMAND ${name} cpu)
endfunction()
add_tile_test(tiles)

if(CMAKE_CROSSCOMPILING)
  # Emulation is slow, so this keeps to what depends on the architecture.
  foreach(isa neon dotprod i8mm)
    add_test(NAME ${isa} COMMAND tilemul_tests 
             --gtest_filter=*/${isa}-*HugeDepth*:*ManyBlocks*:*OddWorker*:*EveryCut*:*ALongSum*)
    set_property(TEST ${isa} PROPERTY FAIL_REGULAR_EXPRESSION "Running 0 tests")
  endforeach()
  # Each of these CPUs faults on the instructions of the sets above its own.
  foreach(cpu cortex-a53 neoverse-n1 max)
    add_test(NAME ${cpu} COMMAND tilemul_tests
             --gtest_filter=Matmul.*:Machine.*:PackedFile.*:Brgemm.*:Planner.MakesThe*)
    set_property(TEST ${cpu} PROPERTY ENVIRONMENT QEMU_CPU=${cpu})
  endforeach()
  add_test(NAME hash COMMAND tilemul_tests --gtest_filter=PortableHash.*:*PortableHashes*/generic)
  return()
endif()

find_path(RAPIDCHECK_INCLUDE_DIR rapidcheck.h REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
target_sources(tilemul_tests PRIVATE schedule/stream_k_test.cpp schedule/timetable_test.cpp)
target_include_directories(tilemul_tests SYSTEM PRIVATE ${RAPIDCHECK_INCLUDE_DIR})
target_link_libraries(tilemul_tests PRIVATE ${RAPIDCHECK_LIBRARY})

include(GoogleTest)
function(discover label filter)
  gtest_discover_tests(tilemul_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       TEST_FILTER ${filter} PROPERTIES TIMEOUT 900 LABELS ${label})
endfunction()
# A label is matched as a pattern, so `-L cpu` takes them all.
set(conformance_and_hashes *Conformance.*:*KernelTable.*:*/Narrow*:*Bf16Dots.*:*Hash.*:*Hashes.*)
# On a CPU without AVX-512 these take longer than all the other quick tests together.
set(conformance_on_models *Conformance.*/model_of_*)
discover(cpu-quick ${conformance_and_hashes}-${conformance_on_models})
discover(cpu ${conformance_on_models})
discover(cpu -${conformance_and_hashes})

add_test(NAME example_convolution COMMAND example_convolution)
add_test(NAME example_linear_layer COMMAND example_linear_layer)
add_test(NAME example_quantized_layer COMMAND example_quantized_layer)

set(Python_EXECUTABLE python3 CACHE STRING "A Python with the packages of tests/requirements.txt")
# The arguments after the folder are its environment.
function(add_pytest name folder)
  cmake_path(ABSOLUTE_PATH folder)
  add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider ${folder})
  set_property(TEST ${name} PROPERTY ENVIRONMENT PYTHONDONTWRITEBYTECODE=1 ${ARGN})
endfunction()
add_pytest(command_line cli TILEMUL=$<TARGET_FILE:tilemul_cli> TILEMUL_SANITIZE=${TILEMUL_SANITIZE})
add_subdirectory(fuzz)

if(TILEMUL_SANITIZE)
  return()
endif()

add_tile_test(tiles_native -march=native)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_tile_test(tiles_without_avx512 -march=native -mno-avx512f)
endif()
add_test(NAME example_hat_tests COMMAND example_hat_tests)
add_test(NAME example_hat_tests_ragged COMMAND example_hat_tests cpu 1000 777 513)
add_executable(subset_test tile/subset_test.cpp)
target_include_directories(subset_test PRIVATE .)
target_compile_options(subset_test PRIVATE -O1)
target_link_libraries(subset_test PRIVATE tilemul::tilemul)
add_test(NAME tile_subset COMMAND subset_test cpu)
add_pytest(comparing_builds bench)
add_pytest(tile_errors tile CXX=${CMAKE_CXX_COMPILER})

add_test(NAME broken_tile_rule_is_named
         COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -DOVERFLOW_L0C
                 -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/explain/target_test.cpp)
set_property(TEST broken_tile_rule_is_named PROPERTY PASS_REGULAR_EXPRESSION
             "error: static.assert[^\n]*inner_c_buffer: the inner tile's sums overflow")

enable_language(C)
add_test(NAME installed_package
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/check.sh ${PROJECT_BINARY_DIR}
                 ${CMAKE_C_COMPILER} ${CMAKE_CXX_COMPILER})
add_pytest(blas blas TILEMUL_BLAS=$<TARGET_FILE:tilemul_blas> CC=${CMAKE_C_COMPILER})

if(TILEMUL_BUILD_PYTHON)
  add_pytest(python python PYTHONPATH=${PROJECT_BINARY_DIR}/python)
  add_pytest(pytorch pytorch PYTHONPATH=${PROJECT_BINARY_DIR}/python TILEMUL=$<TARGET_FILE:tilemul_cli>)
endif()

# The tests above link the C examples in their own ways. This holds them to C99, and to our warnings.
add_library(c_examples OBJECT ../examples/blas_call.c ../examples/linear_layer.c
                              ../examples/scalapack_gemm.c)
set_target_properties(c_examples PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF UNITY_BUILD OFF)
target_compile_options(c_examples PRIVATE -pedantic)
target_include_directories(c_examples PRIVATE ${PROJECT_SOURCE_DIR}/include)

set(onednn ${TILEMUL_PEERS_DIR}/onednn)
if(TILEMUL_PEERS_DIR AND EXISTS ${onednn}/installed)
  add_executable(onednn_tests peers/onednn_test.cpp support/tensor.cpp)
  target_include_directories(onednn_tests PRIVATE .)
  target_include_directories(onednn_tests SYSTEM PRIVATE ${onednn}/include)
  target_link_directories(onednn_tests PRIVATE ${onednn}/lib)
  # It brings its own, newer C++ and OpenMP runtimes, which the loader must find first.
  target_link_options(onednn_tests PRIVATE LINKER:--allow-shlib-undefined,--disable-new-dtags)
  target_link_libraries(onednn_tests PRIVATE tilemul_internals GTest::gmock GTest::gtest_main dnnl)
  target_compile_options(onednn_tests PRIVATE -O1)
  add_test(NAME onednn COMMAND onednn_tests)
endif()

# One binary must run on any x86-64: these CPU models fault on AVX and on AVX-512.
find_program(QEMU_X86_64 qemu-x86_64)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND QEMU_X86_64)
  add_test(NAME nehalem
           COMMAND ${QEMU_X86_64} -cpu Nehalem $<TARGET_FILE:tilemul_tests>
                   --gtest_filter=Matmul.*:Errors.*:Machine.*:*KernelTable*:*Codecs*:PackedFile.*-*model_of*)
  # The tests' guard pages would not do here: qemu wrongly faults on a masked load beside one.
  foreach(example convolution linear_layer quantized_layer)
    add_test(NAME haswell_${example}
             COMMAND ${QEMU_X86_64} -cpu Haswell,check=off $<TARGET_FILE:example_${example}>)
  endforeach()
endif()

# The tests of the other folders take their folder's label.
function(label name pattern)
  get_property(tests DIRECTORY PROPERTY TESTS)
  list(FILTER tests INCLUDE REGEX ${pattern})
  set_property(TEST ${tests} PROPERTY LABELS ${name})
endfunction()
label(cpu "^(nehalem|haswell_|onednn)")
label(examples ^example_)
label(tile tile)
label(cli ^command_line$)
label(blas ^blas$)
label(python ^python$)
label(pytorch ^pytorch$)
label(install ^installed_package$)
label(bench ^comparing_builds$)
