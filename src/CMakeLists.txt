# The core library, compiled once and linked both shared and static.
set(isa_sources
  cpu/isa/avx2/floats.cpp
  cpu/isa/avx2/words.cpp
  cpu/isa/avx512/amx.cpp
  cpu/isa/avx512/floats.cpp
  cpu/isa/avx512/words.cpp
  cpu/isa/generic.cpp
  cpu/isa/neon/dots.cpp
  cpu/isa/neon/neon.cpp)

add_library(tilemul_objects OBJECT
  ${isa_sources}
  api/brgemm.cpp
  api/c/arguments.cpp
  api/c/brgemm.cpp
  api/c/memory.cpp
  api/c/packed.cpp
  api/c/products.cpp
  api/c/status.cpp
  api/c/threads.cpp
  api/convert.cpp
  api/device.cpp
  api/device_product.cpp
  api/grouped_matmul.cpp
  api/info.cpp
  api/joined_blocks.cpp
  api/matmul.cpp
  api/memory.cpp
  api/packed.cpp
  api/packed_file.cpp
  api/packed_product.cpp
  api/plan_summary.cpp
  api/product.cpp
  api/quantize.cpp
  api/quantized_activations.cpp
  api/recent_plans.cpp
  api/recent_products.cpp
  backend/device_names.cpp
  backend/loader.cpp
  base/device_ranges.cpp
  base/files.cpp
  cpu/finish/epilogue.cpp
  cpu/finish/in_kernel.cpp
  cpu/finish/store.cpp
  cpu/machine/features.cpp
  cpu/machine/machine.cpp
  cpu/machine/tuning.cpp
  cpu/ops/convert.cpp
  cpu/ops/quantize.cpp
  cpu/plan/blocking.cpp
  cpu/plan/choice.cpp
  cpu/plan/cost.cpp
  cpu/plan/cover.cpp
  cpu/plan/grouped_plan.cpp
  cpu/plan/kernel_fit.cpp
  cpu/plan/key.cpp
  cpu/plan/plan.cpp
  cpu/plan/quads.cpp
  cpu/plan/slabs.cpp
  cpu/plan/streams.cpp
  cpu/plan/tiling.cpp
  cpu/plan/workspace_layout.cpp
  cpu/run/batch_reduce.cpp
  cpu/run/driver.cpp
  cpu/run/slab_loop.cpp
  cpu/runtime/cpu_count.cpp
  cpu/runtime/executors.cpp
  cpu/runtime/pages.cpp
  cpu/runtime/pool.cpp
  cpu/runtime/scratch.cpp
  cpu/stage/buffers.cpp
  cpu/stage/decode.cpp
  cpu/stage/dequantize.cpp
  cpu/stage/pack.cpp
  cpu/stage/repack.cpp
  cpu/stage/stager.cpp
  explain/blaze.cpp
  explain/cpu.cpp
  explain/timeline.cpp
  format/packed_format.cpp
  format/scalar.cpp
  format/scale_rule.cpp
  format/traits.cpp
  format/view.cpp
  problem/attributes.cpp
  problem/batch.cpp
  problem/describe_attributes.cpp
  problem/option_names.cpp
  problem/overlap.cpp
  problem/post_ops.cpp
  problem/problem.cpp
  problem/quantization.cpp
  problem/shapes.cpp
  verify/bound.cpp
  verify/check.cpp
  verify/diagnose.cpp
  verify/exact.cpp
  verify/exact_number.cpp
  verify/interval.cpp
  verify/job.cpp
  verify/report.cpp
  verify/tensor_core_loss.cpp)
target_include_directories(tilemul_objects PRIVATE ${PROJECT_SOURCE_DIR}/include .)
set_source_files_properties(api/info.cpp api/c/status.cpp backend/loader.cpp PROPERTIES
                            COMPILE_DEFINITIONS TILEMUL_VERSION="${PROJECT_VERSION}")
# Planning reads back fields that it has just written one by one; pairing them up in vector
# registers stalls those reads, and adds a third to the time of a tiny product.
target_compile_options(tilemul_objects PRIVATE -fno-semantic-interposition -fno-tree-slp-vectorize)
# The shared library leaves out what only the tests and the static one use.
target_compile_options(tilemul_objects PRIVATE -ffunction-sections)
# Among others, the files of a tiny product would get less inlining.
set_source_files_properties(${isa_sources} api/brgemm.cpp api/matmul.cpp cpu/run/driver.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# These mostly check arguments, put text together or wait for the system, where -O3 buys only size.
set_property(SOURCE api/c/memory.cpp api/c/packed.cpp api/c/status.cpp api/c/threads.cpp
                    api/convert.cpp api/device.cpp api/device_product.cpp api/info.cpp
                    api/memory.cpp api/packed.cpp api/packed_file.cpp api/packed_product.cpp
                    api/grouped_matmul.cpp api/plan_summary.cpp api/quantize.cpp
                    backend/device_names.cpp backend/loader.cpp base/files.cpp
                    cpu/machine/features.cpp cpu/machine/machine.cpp cpu/plan/quads.cpp
                    cpu/plan/slabs.cpp cpu/machine/tuning.cpp cpu/runtime/cpu_count.cpp
                    explain/blaze.cpp explain/cpu.cpp explain/timeline.cpp format/packed_format.cpp
                    api/quantized_activations.cpp cpu/ops/convert.cpp problem/option_names.cpp
                    problem/post_ops.cpp problem/quantization.cpp
                    verify/check.cpp verify/diagnose.cpp verify/exact.cpp verify/interval.cpp
                    verify/job.cpp verify/report.cpp verify/tensor_core_loss.cpp
             APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
# The same goes for what these do at -O3 beyond -O2.
set_property(SOURCE api/brgemm.cpp api/c/arguments.cpp api/c/brgemm.cpp
                    cpu/plan/blocking.cpp cpu/plan/choice.cpp cpu/plan/kernel_fit.cpp
                    cpu/plan/cover.cpp cpu/plan/grouped_plan.cpp cpu/plan/plan.cpp
                    cpu/plan/streams.cpp cpu/plan/tiling.cpp cpu/plan/workspace_layout.cpp
                    api/joined_blocks.cpp
                    problem/overlap.cpp verify/bound.cpp verify/exact_number.cpp
                    cpu/plan/cost.cpp cpu/stage/buffers.cpp problem/describe_attributes.cpp
                    cpu/runtime/executors.cpp problem/attributes.cpp
             APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
if(TILEMUL_SANITIZE)
  # Unrolled, or with more than their addresses checked, the kernels take many minutes to compile.
  set_source_files_properties(${isa_sources} PROPERTIES COMPILE_DEFINITIONS TILEMUL_UNROLL=
                              COMPILE_OPTIONS -fno-sanitize=undefined$<$<CXX_COMPILER_ID:Clang>:$<COMMA>fuzzer-no-link>)
else()
  # The kernels unroll by hand and are tuned at -O2; -O3 only multiplies their size.
  # Each starts a cache line, or a change to any other file could move its speed by a tenth.
  set_source_files_properties(${isa_sources} PROPERTIES COMPILE_OPTIONS
                              "-O2;-falign-functions=64;-falign-loops=32;-ftree-slp-vectorize")
  # The portable kernels are too slow to notice.
  set_property(SOURCE cpu/isa/generic.cpp APPEND PROPERTY COMPILE_OPTIONS
               -falign-functions=8 -falign-loops=1)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # These passes work out addresses early only to spill them, which adds code and no speed.
  set_property(SOURCE cpu/isa/avx2/floats.cpp cpu/isa/avx512/floats.cpp cpu/isa/generic.cpp
               APPEND PROPERTY COMPILE_OPTIONS -fno-tree-scev-cprop -fno-tree-pre -fno-gcse
               -fno-tree-slsr)
  set_property(SOURCE cpu/isa/avx2/words.cpp cpu/isa/avx512/words.cpp cpu/isa/generic.cpp
               APPEND PROPERTY COMPILE_OPTIONS -fno-thread-jumps)
  # Only the functions that an exception can pass through need their unwinding tables.
  set_property(SOURCE ${isa_sources} APPEND PROPERTY COMPILE_OPTIONS
               $<$<CONFIG:Release>:-fno-asynchronous-unwind-tables$<SEMICOLON>-fno-dwarf2-cfi-asm>)
  # Describing and planning are all branches, whose blocks would be copied and padded for nothing.
  set_property(SOURCE cpu/plan/blocking.cpp cpu/plan/plan.cpp
                      cpu/plan/streams.cpp cpu/plan/tiling.cpp cpu/plan/workspace_layout.cpp
                      cpu/plan/cost.cpp cpu/plan/grouped_plan.cpp cpu/stage/buffers.cpp
                      problem/post_ops.cpp problem/quantization.cpp problem/describe_attributes.cpp
                      api/grouped_matmul.cpp problem/attributes.cpp
               APPEND PROPERTY COMPILE_OPTIONS -fno-thread-jumps -fno-partial-inlining
               -fno-inline-functions -freorder-blocks-algorithm=simple -falign-functions=1)
  # Aligning the loops is enough.
  target_compile_options(tilemul_objects PRIVATE -falign-jumps=1)
  # An address that is spilled to a vector or mask register waits its turn behind the FMAs. One
  # mask is enough for the tails.
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    set_property(SOURCE cpu/isa/avx512/floats.cpp APPEND PROPERTY COMPILE_OPTIONS
                 -mtune-ctrl=^inter_unit_moves_to_vec,^inter_unit_moves_from_vec
                 -ffixed-k0 -ffixed-k2 -ffixed-k3 -ffixed-k4 -ffixed-k5 -ffixed-k6 -ffixed-k7)
  endif()
  # Otherwise the tiles that need nearly every register move or spill sums within their loops.
  set_property(SOURCE cpu/isa/avx512/floats.cpp cpu/isa/avx512/words.cpp
               APPEND PROPERTY COMPILE_OPTIONS -fno-tree-coalesce-vars)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  # These passes hoist loads, or sink additions, before registers are allocated; the sums then spill.
  set_property(SOURCE ${isa_sources} APPEND PROPERTY COMPILE_OPTIONS
               -fno-schedule-insns -fno-tree-reassoc -fno-tree-ter)
  # Its assembly names a whole architecture, which must not fall below that of the command line.
  set_property(SOURCE cpu/isa/neon/dots.cpp APPEND PROPERTY COMPILE_OPTIONS -mcpu=generic -march=armv8-a)
endif()

add_library(tilemul SHARED $<TARGET_OBJECTS:tilemul_objects>)
add_library(tilemul_static STATIC $<TARGET_OBJECTS:tilemul_objects>)
set_target_properties(tilemul PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_target_properties(tilemul_static PROPERTIES OUTPUT_NAME tilemul)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # The pool's threads run until the process ends, and any thread frees its plans as it exits, so
  # that code must survive a dlclose.
  target_link_options(tilemul_static INTERFACE LINKER:-z,nodelete)
  target_link_options(tilemul PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions
                      LINKER:--gc-sections)
  tilemul_export_only(tilemul exports.map)
endif()
foreach(library tilemul tilemul_static)
  add_library(tilemul::${library} ALIAS ${library})
  target_compile_features(${library} PUBLIC cxx_std_20)
  target_link_libraries(${library} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  target_include_directories(${library} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

# For the tests and the scaling model, which reach below the public interface.
add_library(tilemul_internals STATIC EXCLUDE_FROM_ALL reference/reference.cpp)
target_include_directories(tilemul_internals PUBLIC .)
target_link_libraries(tilemul_internals PUBLIC tilemul_static)
