# libFuzzer's targets. Only the `fuzz` preset guides them by coverage; `asan` keeps them working.
set_property(DIRECTORY PROPERTY LABELS fuzz)
foreach(parser format index npy npz operand packed safetensors)
  add_executable(fuzz_${parser} EXCLUDE_FROM_ALL ${parser}.cpp)
  target_link_libraries(fuzz_${parser} PRIVATE tilemul_io)
  # Any other build only lends the linter its flags.
  if(NOT TILEMUL_SANITIZE MATCHES address OR NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    continue()
  endif()
  set_target_properties(fuzz_${parser} PROPERTIES EXCLUDE_FROM_ALL OFF)
  target_link_options(fuzz_${parser} PRIVATE -fsanitize=fuzzer)
  add_pytest(fuzz_${parser} test_parsers.py::test_no_input_crashes_hangs_or_leaks[${parser}]
             FUZZERS=${CMAKE_CURRENT_BINARY_DIR})
endforeach()
